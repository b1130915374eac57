; Tests a row of kArmFeatures in runtime/cpu_features.h. Linux answers for this register since version 4.11,
; with what all cores have. The auxiliary vector would take a C library.

define internal i1 @cpu_has(i64 %field) {
  %fields = call i64 asm sideeffect "mrs $0, ID_AA64ISAR0_EL1", "=r"()
  %shifted = lshr i64 %fields, %field
  %level = and i64 %shifted, 15
  %has = icmp ne i64 %level, 0
  ret i1 %has
}

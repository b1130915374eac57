; Tests a row of kX86Features in runtime/cpu_features.h.

define internal <4 x i32> @cpuid(i32 %leaf, i32 %subleaf) {
  %words = call { i32, i32, i32, i32 } asm sideeffect "cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}"(i32 %leaf, i32 %subleaf)
  %place = alloca <4 x i32>
  store { i32, i32, i32, i32 } %words, ptr %place
  %vector = load <4 x i32>, ptr %place
  ret <4 x i32> %vector
}

define internal i1 @is_reported(i32 %leaf, i32 %subleaf, i32 %word, i32 %bit) {
  %limits = call <4 x i32> @cpuid(i32 0, i32 0)
  %last_leaf = extractelement <4 x i32> %limits, i32 0
  %exists = icmp ule i32 %leaf, %last_leaf
  %words = call <4 x i32> @cpuid(i32 %leaf, i32 %subleaf)
  %bits = extractelement <4 x i32> %words, i32 %word
  %shifted = lshr i32 %bits, %bit
  %set = trunc i32 %shifted to i1
  %reported = and i1 %exists, %set
  ret i1 %reported
}

define internal i32 @saved_state() {
  %has_osxsave = call i1 @is_reported(i32 1, i32 0, i32 2, i32 27)
  br i1 %has_osxsave, label %ask, label %none
ask:
  %state = call i32 asm sideeffect "xgetbv", "={ax},{cx},~{dx}"(i32 0)
  ret i32 %state
none:
  ret i32 0
}

define internal i1 @cpu_has(i32 %leaf, i32 %subleaf, i32 %word, i32 %bit, i32 %needed_state) {
  %reported = call i1 @is_reported(i32 %leaf, i32 %subleaf, i32 %word, i32 %bit)
  %state = call i32 @saved_state()
  %present = and i32 %state, %needed_state
  %saved = icmp eq i32 %present, %needed_state
  %has = and i1 %reported, %saved
  ret i1 %has
}

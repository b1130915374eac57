/* Start-up code for RV32, in machine mode. A tick is an instruction. */
  .option arch, +zicsr
  .global reset, ticks, spin, stack_pointer, semihost

  .section .vectors, "ax"
reset:
  la sp, stack_top
  la t0, on_fault
  csrw mtvec, t0
  li t0, 1 << 13 /* floating point */
  csrs mstatus, t0
  tail start

  .text
  .balign 4
on_fault:
  la sp, stack_top
  csrr a0, mcause
  csrr a1, mepc
  tail fault

ticks:
  csrr a1, minstreth
  csrr a0, minstret
  csrr t0, minstreth
  bne a1, t0, ticks
  ret

spin:
  addi a0, a0, -1
  bnez a0, spin
  ret

stack_pointer:
  mv a0, sp
  ret

/* The emulator knows this call by its three full-size instructions, which must lie in one page. */
  .balign 16
  .option norvc
semihost:
  slli zero, zero, 0x1f
  ebreak
  srai zero, zero, 7
  ret

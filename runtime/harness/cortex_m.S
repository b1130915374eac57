/* Start-up code for every Cortex-M, in the instructions that the M0 has. */
#define SYST_CSR 0xE000E010 /* followed by the reload and current values */
#define CCR 0xE000ED14
#define CFSR 0xE000ED28
#define CPACR 0xE000ED88
#define LOOP_EXTENSION (1 << 19)
#ifdef __ARM_FEATURE_UNALIGNED
#define TRAP_UNALIGNED 0
#else
#define TRAP_UNALIGNED (1 << 3) /* as a real M0 or M23 always does */
#endif

  .syntax unified
  .thumb
  .macro function name
  .global \name
  .thumb_func
\name:
  .endm

  .section .vectors, "a"
  .word stack_top, reset
  .rept 13
  .word on_fault
  .endr
  .word on_wrap

  .bss
  .balign 4
wraps:
  .space 4

  .text
function reset
  ldr r0, =CCR
  ldr r1, [r0]
  ldr r2, =LOOP_EXTENSION | TRAP_UNALIGNED
  orrs r1, r2
  str r1, [r0]
  ldr r0, =CPACR
  ldr r1, =0xF << 20 /* floating point and Helium */
  str r1, [r0]
  isb
  ldr r0, =SYST_CSR
  ldr r1, =0xFFFFFF
  str r1, [r0, #4]
  str r1, [r0, #8]
  movs r1, #7 /* count the processor's clock, and interrupt on wrapping */
  str r1, [r0]
  bl start

function on_fault
  ldr r0, =CFSR
  ldr r0, [r0]
  ldr r1, [sp, #24]
  bl fault

function on_wrap
  ldr r0, =wraps
  ldr r1, [r0]
  adds r1, #1
  str r1, [r0]
  bx lr

/* SysTick counts down through 24 bits, and wraps on reaching 0. */
function ticks
  ldr r3, =wraps
  ldr r1, [r3]
  ldr r0, =SYST_CSR
  ldr r0, [r0, #8]
  ldr r2, [r3]
  cmp r1, r2
  bne ticks
  negs r0, r0
  lsls r0, #8
  lsrs r0, #8
  lsls r2, #24
  orrs r0, r2
  lsrs r1, #8
  bx lr

function spin
  subs r0, #1
  bne spin
  bx lr

function stack_pointer
  mov r0, sp
  bx lr

function semihost
  bkpt 0xAB
  bx lr

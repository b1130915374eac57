/* board.ld defines the regions VECTORS, FLASH and RAM. The emulator loads data straight into RAM. */
INCLUDE board.ld
ENTRY(reset)

SECTIONS {
  .vectors : { KEEP(*(.vectors)) } > VECTORS
  .text : {
    model_begin = .;
    *(.rodata.tvm)
    *_lib?.o(.text* .rodata* .srodata*)
    *memory.o(.text*)
    *libgcc.a:(.text* .rodata* .srodata*)
    model_end = .;
    *(.text* .rodata* .srodata*)
  } > FLASH
  /* Lowest, so that it cannot grow into the data. */
  .stack (NOLOAD) : { stack_bottom = .; . += 64K; stack_top = .; } > RAM
  .data : { *(.data* .sdata*) } > RAM
  .bss (NOLOAD) : { *(.bss* .sbss* COMMON) } > RAM
  /DISCARD/ : { *(.ARM.exidx* .eh_frame) }
}

/* What a Cortex-M reads at reset: the top of the stack, here of an MPS2 board's RAM, and where to start. */
#include <stdint.h>

void _start(void);

__attribute__((section(".vectors"))) const struct {
  uintptr_t stack;
  void (*reset)(void);
} kVectors = {0x20400000, _start};

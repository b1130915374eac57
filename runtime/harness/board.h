/* What the start-up code of an emulated board offers. */
#ifndef INGOT_BOARD_H_
#define INGOT_BOARD_H_

#include <stdint.h>

/* Semihosting's operations, and their arguments. */
enum { Open = 1, Close = 2, Print = 4, Write = 5, Read = 6, Exit = 0x20 };
enum { ForReading = 1, ForWriting = 5, ApplicationExit = 0x20026 };

/* In assembly. */
intptr_t semihost(uintptr_t operation, const void* argument);
uint64_t ticks(void);
void spin(uint32_t pairs_of_instructions);
uint32_t* stack_pointer(void);

/* Ends the emulator with this exit status. */
void finish(uintptr_t status);

#endif

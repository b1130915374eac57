/* How a program on an emulated board starts and ends. */
#include "board.h"

int main(void);

void finish(uintptr_t status) {
  const uintptr_t reason[] = {ApplicationExit, status};
  for (;;) semihost(Exit, reason);
}

static void print_number(const char* label, uint32_t number) {
  char digits[9];
  for (int i = 0; i < 8; ++i) digits[i] = "0123456789abcdef"[number >> (28 - 4 * i) & 15];
  digits[8] = '\0';
  semihost(Print, label);
  semihost(Print, digits);
}

/* The start-up code calls these. */
void start(void) { finish((uintptr_t)main()); }

void fault(uint32_t cause, uint32_t address) {
  print_number("the processor took a fault at 0x", address);
  print_number("; its CFSR or mcause is 0x", cause);
  finish(1);
}

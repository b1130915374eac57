/* The link is QEMU's standard input and output, through semihosting. On a real board, use a UART. */
#include "board.h"
#include "ingot_serve.h"

static uintptr_t input, output;
static uint64_t ticks_per_second;

static uintptr_t open_console(uintptr_t mode) {
  static const char name[] = ":tt";
  const uintptr_t request[] = {(uintptr_t)name, mode, sizeof name - 1};
  return (uintptr_t)semihost(Open, request);
}

void ingot_link_open(void) {
  input = open_console(ForReading);
  output = open_console(ForWriting);
  /* QEMU gives an instruction one nanosecond, so this takes 4 ms. */
  const uint64_t start = ticks();
  spin(2000000);
  ticks_per_second = (ticks() - start) * 250;
}

int ingot_link_read(void) {
  uint8_t byte = 0;
  const uintptr_t request[] = {input, (uintptr_t)&byte, 1};
  return semihost(Read, request) == 0 ? byte : -1;
}

void ingot_link_write(const void* data, size_t bytes) {
  const uintptr_t request[] = {output, (uintptr_t)data, bytes};
  if (semihost(Write, request) != 0) finish(1);
}

uint64_t ingot_ticks(void) { return ticks(); }
uint64_t ingot_ticks_per_second(void) { return ticks_per_second; }

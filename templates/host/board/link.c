/* A process stands in for the board, and its standard input and output for the serial port. */
#define _POSIX_C_SOURCE 199309L
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "ingot_serve.h"

void ingot_link_open(void) { setbuf(stdout, NULL); }

int ingot_link_read(void) { return getchar(); }

void ingot_link_write(const void* data, size_t bytes) {
  if (fwrite(data, 1, bytes, stdout) != bytes) exit(EXIT_FAILURE);
}

uint64_t ingot_ticks(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * ingot_ticks_per_second() + (uint64_t)now.tv_nsec;
}

uint64_t ingot_ticks_per_second(void) { return 1000000000; }

/* Under an operating system. A tick is a nanosecond. */
#define _POSIX_C_SOURCE 199309L
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "harness.h"

static void fail(const char* file) {
  perror(file);
  exit(1);
}

void load(const char* file, void* data, size_t bytes) {
  FILE* stream = fopen(file, "rb");
  if (stream == NULL || fread(data, 1, bytes, stream) != bytes || fclose(stream) != 0) fail(file);
}

void save(const char* file, const void* data, size_t bytes) {
  FILE* stream = fopen(file, "wb");
  if (stream == NULL || fwrite(data, 1, bytes, stream) != bytes || fclose(stream) != 0) fail(file);
}

uint64_t ticks(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void first_inference(struct ingot_report* report) {
  const uint64_t start = ticks();
  report->status = (uint32_t)model_run();
  report->ticks = ticks() - start;
}

/* On an emulated board, whose files are the host's through semihosting. Nothing here may divide: what comes
 * from libgcc is counted as the model's flash. */
#include "board.h"
#include "harness.h"

/* From firmware.ld. */
extern uint32_t stack_bottom[];
extern char model_begin[], model_end[];

static void transfer(uintptr_t operation, const char* file, const void* data, size_t bytes) {
  uintptr_t opening[] = {(uintptr_t)file, operation == Read ? ForReading : ForWriting, 0};
  while (file[opening[2]] != '\0') ++opening[2];
  const uintptr_t request[] = {(uintptr_t)semihost(Open, opening), (uintptr_t)data, bytes};
  if ((bytes > 0 && semihost(operation, request) != 0) || semihost(Close, request) != 0) {
    semihost(Print, "cannot read or write the file ");
    semihost(Print, file);
    finish(1);
  }
}

void load(const char* file, void* data, size_t bytes) { transfer(Read, file, data, bytes); }
void save(const char* file, const void* data, size_t bytes) { transfer(Write, file, data, bytes); }

void first_inference(struct ingot_report* report) {
  const uint32_t paint = 0xC5AC5AC5;
  uint64_t start = ticks();
  spin(INGOT_CALIBRATION_INSTRUCTIONS / 2);
  report->calibration_ticks = ticks() - start;

  uint32_t* const top = stack_pointer();
  volatile uint32_t* word = top;
  while (word != stack_bottom) *--word = paint;
  start = ticks();
  report->status = (uint32_t)model_run();
  report->ticks = ticks() - start;
  while (word != top && *word == paint) ++word;
  report->stack_bytes = (uintptr_t)top - (uintptr_t)word;
  report->flash_bytes = (uintptr_t)model_end - (uintptr_t)model_begin;
}

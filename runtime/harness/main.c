#include "harness.h"

static struct {
  struct ingot_report first;
  uint64_t sample_ticks[SAMPLES + 1];
} results;

int main(void) {
  model_load_inputs();
  first_inference(&results.first);
  model_save_outputs();
  for (int sample = 0; sample < SAMPLES; ++sample) {
    model_reset();
    for (int i = 0; i < NUMBER; ++i) {
      if (OVERWRITES_INPUTS) model_load_inputs();
      const uint64_t start = ticks();
      model_run();
      results.sample_ticks[sample] += ticks() - start;
    }
  }
  save("report", &results, sizeof results - sizeof(uint64_t));
  return 0;
}

/* In place of main.c, for a host program that calls `step_done` after each of its steps. */
#include "harness.h"

enum { Trials = 1000 };

/* Each sample ends with a step that does nothing, which gives the cost of measuring. */
static struct ingot_step_cost costs[SAMPLES][STEPS + 1];
static struct ingot_step_cost* sample_costs;
static uint64_t start;

__attribute__((noinline)) void step_done(int step) {
  sample_costs[step].ticks += ticks() - start;
  ++sample_costs[step].calls;
  start = ticks();
}

int main(void) {
  for (int sample = 0; sample < SAMPLES; ++sample) {
    sample_costs = costs[sample];
    for (int i = 0; i < NUMBER; ++i) {
      model_load_inputs();
      start = ticks();
      model_run();
    }
    start = ticks();
    for (int i = 0; i < Trials; ++i) step_done(STEPS);
  }
  save("profile", costs, sizeof costs);
  return 0;
}

/* The program that `ingot run` builds around a C package. It exchanges data through files in its folder. */
#ifndef INGOT_HARNESS_H_
#define INGOT_HARNESS_H_

#include <stddef.h>
#include <stdint.h>

/* The start of the file "report". SAMPLES further times follow, each of NUMBER inferences. */
struct ingot_report {
  uint64_t status; /* of the first inference */
  uint64_t ticks;  /* that it took */
  /* On a board. */
  uint64_t calibration_ticks; /* that INGOT_CALIBRATION_INSTRUCTIONS took */
  uint64_t stack_bytes;
  uint64_t flash_bytes;
};

#define INGOT_CALIBRATION_INSTRUCTIONS 4000000

/* The file "profile" has STEPS + 1 of these for each of SAMPLES, summed over NUMBER inferences. */
struct ingot_step_cost {
  uint64_t ticks;
  uint64_t calls;
};

/* In profile.c. */
void step_done(int step);

/* Written for each model. */
void model_load_inputs(void);
void model_reset(void);
int32_t model_run(void);
void model_save_outputs(void);

/* In hosted.c or bare_metal.c. */
void load(const char* file, void* data, size_t bytes);
void save(const char* file, const void* data, size_t bytes);
uint64_t ticks(void);
void first_inference(struct ingot_report* report);

#endif

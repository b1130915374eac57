/* The contract between generated code and whatever runs it. Generated code depends on nothing else: the
 * caller owns all memory and all threads, so one library serves any number of instances at once. */
#ifndef INGOT_ABI_H_
#define INGOT_ABI_H_

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Weights, workspace and scratch start on a multiple of this. Inputs and outputs need only the alignment of
 * their elements. */
#define INGOT_ALIGNMENT 64

/* Computes one rectangle of a step's output. `scratch` is private to the calling thread. */
typedef void (*ingot_kernel)(void* const* arguments, void* scratch, int64_t row_begin, int64_t row_end,
                             int64_t channel_begin, int64_t channel_end);

/* How a step may be cut. A rectangle's edges lie on multiples of the granules, or at the end of the range. */
typedef struct ingot_split {
  int64_t rows;
  int64_t row_granule;
  int64_t channels;
  int64_t channel_granule;
  int64_t by_channels; /* nonzero: a thread should own whole channels (and so its weights), not whole rows */
  int64_t max_threads; /* more threads than this cost more than they save */
} ingot_split;

typedef struct ingot_context {
  /* Calls `kernel` on rectangles that cover `split` exactly once, and returns when all have finished. `step`
   * indexes the manifest's steps. */
  void (*parallel_for)(struct ingot_context* context, int64_t step, ingot_kernel kernel,
                       void* const* arguments, const ingot_split* split);
  /* For the vm executor: block `slot` of the instance's memory, made at least this large with its contents
   * kept; null if that cannot be done. Output i is left in slot i, and the entry's `outputs` is not used. */
  void* (*reserve)(struct ingot_context* context, int64_t slot, int64_t bytes);
  /* If any shape is open: the value of each of the manifest's symbols, then room for all the dimensions of
   * each output in turn, which the entry writes. */
  int64_t* dimensions;
  /* The manifest's `state_bytes`, on a multiple of 8, which the caller keeps between inferences. Their last
   * byte is 0 until an inference has given them their initial values, so clearing it resets the model. */
  void* state;
} ingot_context;

/* One inference. Returns 0, or 1 + the index of a message in the manifest's `errors`. */
typedef int32_t (*ingot_entry)(void* const* inputs, void* const* outputs, const void* weights,
                               void* workspace, ingot_context* context);

#define INGOT_ENTRY_SYMBOL "ingot_main"
/* With link-params, the library holds the weights under this name. */
#define INGOT_WEIGHTS_SYMBOL "ingot_weights"

#ifdef __cplusplus
}
#endif

#endif /* INGOT_ABI_H_ */

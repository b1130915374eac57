/* The contract between a package and the C functions that it calls: those of custom operators, and those of a
 * back end such as oneDNN. See docs/offloading.md. */
#ifndef INGOT_OFFLOAD_H_
#define INGOT_OFFLOAD_H_

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* `shapes` has an entry for each input, then for each output, then a null. An entry is the rank, followed by
 * the dimensions. Returns 0 for success. */
typedef int32_t ingot_extern(const void* const* inputs, void* const* outputs, const int64_t* const* shapes);

/* Generated code calls a function through the pointer with this before its name, which is set on loading. */
#define INGOT_EXTERN_PREFIX "ingot_extern_"

/* The rest is for back ends. A library may define these two, which are called on the thread that calls its
 * functions, around each inference. The second gives what has gone wrong since the first, or null. */
void ingot_offload_begin(int32_t threads);
const char* ingot_offload_end(void);

/* A back end's function has these inputs and one output, all dense, and float32 but for the last.
 *
 *                source                     weights                   output
 * convolution    [batch, space..., g * in]  [g, out, in, window...]   [batch, space..., g * out]
 * matmul         [batch, m, k]              [batch, k, out]           [batch, m, out]
 *
 * The bias has the output's last dimension, or is null. */
#define INGOT_SOURCE 0
#define INGOT_WEIGHTS 1
#define INGOT_BIAS 2
#define INGOT_SETTINGS 3
#define INGOT_OUTPUT 4

/* Activations. */
#define INGOT_IDENTITY 0
#define INGOT_RELU 1
#define INGOT_CLIP 2
#define INGOT_SIGMOID 3
#define INGOT_TANH 4
#define INGOT_SWISH 5

#define INGOT_MOST_SPATIAL_AXES 3

typedef struct ingot_layer_settings {
  int64_t layer;                /* a number that no other layer of the package has */
  int64_t has_constant_weights; /* nonzero: they are the same in each call */
  int64_t activation;
  float low, high; /* of INGOT_CLIP */
  int64_t strides[INGOT_MOST_SPATIAL_AXES];
  int64_t dilations[INGOT_MOST_SPATIAL_AXES];
  int64_t padding[INGOT_MOST_SPATIAL_AXES]; /* before the source; that after it follows from the shapes */
} ingot_layer_settings;

#ifdef __cplusplus
}
#endif

#endif /* INGOT_OFFLOAD_H_ */

/* The project's models, each with static memory for its inputs, outputs, pools and state. They share one
 * workspace, so run one at a time. To own the memory yourself, call the functions of tvmgen_<mod>.h. */
#ifndef INGOT_MODELS_H_
#define INGOT_MODELS_H_

#include <stddef.h>
#include <stdint.h>

#if defined(__SIZEOF_INT__) && __SIZEOF_INT__ < 4
#error "The models need a 32-bit processor."
#endif

#ifdef __cplusplus
extern "C" {
#endif

struct ingot_tensors {
  size_t count;
  const size_t* bytes;
  void* (*data)(size_t index);
};

struct ingot_model {
  const char* name;
  uint32_t fingerprint; /* of its code and weights */
  struct ingot_tensors inputs;
  struct ingot_tensors outputs;
  int32_t (*run)(void); /* one inference; 0 is success */
  void (*reset)(void);  /* takes any state back to the initial one */
};

/* The models are in the order of their names. After the last comes NULL. */
const struct ingot_model* ingot_model_at(size_t index);

#ifdef __cplusplus
}
#endif

#endif

/* Memory from a buffer, freed in the reverse order. */
#ifndef TVM_RUNTIME_CRT_STACK_ALLOCATOR_H_
#define TVM_RUNTIME_CRT_STACK_ALLOCATOR_H_

#include <stddef.h>
#include <stdint.h>
#include <tvm/runtime/crt/error_codes.h>

#ifdef __has_include
#if __has_include("crt_config.h")
#include "crt_config.h"
#endif
#endif

#ifndef TVM_RUNTIME_ALLOC_ALIGNMENT_BYTES
#define TVM_RUNTIME_ALLOC_ALIGNMENT_BYTES 16
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  uint8_t* next_alloc;
  uint8_t* workspace;
  size_t workspace_size;
} tvm_workspace_t;

/* Skips the bytes before the buffer's first aligned address. */
tvm_crt_error_t StackMemoryManager_Init(tvm_workspace_t* stack, uint8_t* buffer, size_t size);
tvm_crt_error_t StackMemoryManager_Allocate(tvm_workspace_t* stack, int32_t nbytes, void** out);
/* Frees `ptr` and all that came after it. With TVM_CRT_STACK_ALLOCATOR_ENABLE_LIFO_CHECK defined, which takes
 * four more bytes a block, `ptr` must be the last block. */
tvm_crt_error_t StackMemoryManager_Free(tvm_workspace_t* stack, void* ptr);

#ifdef __cplusplus
}
#endif

#endif

#include <string.h>
#include <tvm/runtime/crt/stack_allocator.h>

/* Each block may be followed by its own size. */
#ifdef TVM_CRT_STACK_ALLOCATOR_ENABLE_LIFO_CHECK
#define TAG_BYTES sizeof(uint32_t)
#else
#define TAG_BYTES 0
#endif

static size_t padding_after(uintptr_t position) { return (0 - position) % TVM_RUNTIME_ALLOC_ALIGNMENT_BYTES; }

tvm_crt_error_t StackMemoryManager_Init(tvm_workspace_t* stack, uint8_t* buffer, size_t size) {
  const size_t padding = padding_after((uintptr_t)buffer);
  const size_t skipped = padding < size ? padding : size;
  stack->next_alloc = stack->workspace = buffer + skipped;
  stack->workspace_size = size - skipped;
  return kTvmErrorNoError;
}

tvm_crt_error_t StackMemoryManager_Allocate(tvm_workspace_t* stack, int32_t nbytes, void** out) {
  const size_t left = stack->workspace_size - (size_t)(stack->next_alloc - stack->workspace);
  const uint32_t size = (uint32_t)((size_t)nbytes + padding_after((uintptr_t)nbytes) + TAG_BYTES);
  if (nbytes < 0 || size > left) return kTvmErrorPlatformNoMemory;
  *out = stack->next_alloc;
  stack->next_alloc += size;
  if (TAG_BYTES != 0) memcpy(stack->next_alloc - sizeof size, &size, sizeof size);
  return kTvmErrorNoError;
}

tvm_crt_error_t StackMemoryManager_Free(tvm_workspace_t* stack, void* ptr) {
  if (TAG_BYTES != 0) {
    uint32_t size = 0;
    if (stack->next_alloc == stack->workspace) return kTvmErrorPlatformStackAllocBadFree;
    memcpy(&size, stack->next_alloc - sizeof size, sizeof size);
    if ((uintptr_t)stack->next_alloc - (uintptr_t)ptr != size) return kTvmErrorPlatformStackAllocBadFree;
  }
  stack->next_alloc = (uint8_t*)ptr;
  return kTvmErrorNoError;
}

#ifndef TVM_RUNTIME_CRT_ERROR_CODES_H_
#define TVM_RUNTIME_CRT_ERROR_CODES_H_

/* The high byte is a category. */
typedef enum {
  kTvmErrorNoError = 0,
  kTvmErrorPlatformCheckFailure = 0x500,
  kTvmErrorPlatformNoMemory = 0x503,
  kTvmErrorPlatformStackAllocBadFree = 0x505,
  kTvmErrorFunctionCallNotImplemented = 0x802
} tvm_crt_error_t;

#endif

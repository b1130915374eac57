/* The types of TVM's C interface that firmware names. */
#ifndef TVM_RUNTIME_C_RUNTIME_API_H_
#define TVM_RUNTIME_C_RUNTIME_API_H_

#include <dlpack/dlpack.h>

#ifndef TVM_DLL
#define TVM_DLL
#endif
#define TVM_WEAK __attribute__((weak))

#ifdef __cplusplus
extern "C" {
#endif

typedef void* TVMFunctionHandle;
typedef void* TVMModuleHandle;

typedef enum {
  kTVMArgInt = 0,
  kTVMArgFloat = 2,
  kTVMOpaqueHandle = 3,
  kTVMNullptr = 4,
  kTVMDLTensorHandle = 7,
  kTVMStr = 11,
  kTVMNDArrayHandle = 13
} TVMArgTypeCode;

typedef union {
  int64_t v_int64;
  double v_float64;
  void* v_handle;
  const char* v_str;
  DLDataType v_type;
  DLDevice v_device;
} TVMValue;

/* Firmware may define this. Nothing here calls it. */
int TVMFuncRegisterGlobal(const char* name, TVMFunctionHandle function, int replace);

#ifdef __cplusplus
}
#endif

#endif

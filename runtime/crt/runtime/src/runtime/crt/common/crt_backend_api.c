#include <tvm/runtime/c_backend_api.h>
#include <tvm/runtime/crt/platform.h>

void* TVMBackendAllocWorkspace(int device_type, int device_id, uint64_t nbytes, int dtype_code_hint,
                               int dtype_bits_hint) {
  const DLDevice device = {(DLDeviceType)device_type, device_id};
  void* memory = NULL;
  const tvm_crt_error_t error = (size_t)nbytes == nbytes
                                    ? TVMPlatformMemoryAllocate((size_t)nbytes, device, &memory)
                                    : kTvmErrorPlatformNoMemory;
  if (error != kTvmErrorNoError) TVMPlatformAbort(error);
  (void)dtype_code_hint;
  (void)dtype_bits_hint;
  return memory;
}

int TVMBackendFreeWorkspace(int device_type, int device_id, void* ptr) {
  const DLDevice device = {(DLDeviceType)device_type, device_id};
  return (int)TVMPlatformMemoryFree(ptr, device);
}

int TVMBackendParallelLaunch(FTVMParallelLambda task, void* data, int num_task) {
  TVMParallelGroupEnv environment = {NULL, 1};
  (void)num_task;
  return task(0, &environment, data);
}

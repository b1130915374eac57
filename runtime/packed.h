// The layouts of TVM's packed ABI and of its .params files.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

namespace ingot::runtime {

constexpr int32_t kCpuDevice = 1;
constexpr int kTensorTypeCode = 7;

/// DLDataType
struct DataType {
  uint8_t code = 0;
  uint8_t bits = 0;
  uint16_t lanes = 1;
};

/// From NumPy's name.
DataType data_type(std::string_view name);
size_t size_of(DataType type, std::span<const int64_t> shape);

/// DLTensor
struct PackedTensor {
  void* data = nullptr;
  int32_t device_type = kCpuDevice;
  int32_t device_id = 0;
  int32_t rank = 0;
  DataType type;
  const int64_t* shape = nullptr;
  const int64_t* strides = nullptr;
  uint64_t byte_offset = 0;
};

using PackedFunction = int (*)(PackedTensor* const* arguments, const int* type_codes, int count, void* result,
                               int* result_code, void* resource);

/// TVMParallelGroupEnv
struct TaskGroup {
  void* barrier = nullptr;
  int32_t tasks = 0;
};
using Task = int (*)(int index, const TaskGroup* group, void* data);

constexpr uint64_t kParametersMagic = 0xF7E58D4F05049CB7;
constexpr uint64_t kTensorMagic = 0xDD5E40F096B4A13F;

/// In a .params file it is followed by the dimensions, the size of the data, and the data.
struct TensorRecord {
  uint64_t magic = kTensorMagic;
  uint64_t reserved = 0;
  int32_t device_type = kCpuDevice;
  int32_t device_id = 0;
  int32_t rank = 0;
  DataType type;
};

/// The data of each tensor of a .params file, in place.
std::map<std::string, std::span<const std::byte>> index_parameters(std::span<const std::byte> file);

}  // namespace ingot::runtime

#include "runtime/packed.h"

#include <charconv>
#include <cstring>
#include <vector>

#include "runtime/runtime.h"

namespace ingot::runtime {
namespace {

class Reader {
 public:
  explicit Reader(std::span<const std::byte> bytes) : rest_(bytes) {}

  std::span<const std::byte> take(uint64_t size) {
    if (size > rest_.size()) throw Error("its parameters are truncated");
    const std::span<const std::byte> taken = rest_.first(size);
    rest_ = rest_.subspan(size);
    return taken;
  }

  template <class Value = uint64_t>
  Value read() {
    Value value{};
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

 private:
  std::span<const std::byte> rest_;
};

void require(bool is_sound) {
  if (!is_sound) throw Error("its parameters are not in TVM's format");
}

}  // namespace

DataType data_type(std::string_view name) {
  if (name == "bool") return {1, 1};
  constexpr std::pair<std::string_view, uint8_t> kKinds[] = {
      {"int", 0}, {"uint", 1}, {"float", 2}, {"bfloat", 4}};
  for (const auto& [kind, code] : kKinds) {
    if (!name.starts_with(kind)) continue;
    DataType type{code};
    std::from_chars(name.data() + kind.size(), name.data() + name.size(), type.bits);
    if (type.bits != 0) return type;
  }
  throw Error("'" + std::string(name) + "' is not a type");
}

size_t size_of(DataType type, std::span<const int64_t> shape) {
  size_t bytes = (type.bits + 7) / 8;
  for (const int64_t size : shape) {
    if (__builtin_mul_overflow(bytes, size, &bytes)) throw Error("a tensor is too large for any memory");
  }
  return bytes;
}

std::map<std::string, std::span<const std::byte>> index_parameters(std::span<const std::byte> file) {
  Reader reader(file);
  require(reader.read() == kParametersMagic);
  reader.read();  // reserved
  std::vector<std::string> names;
  for (uint64_t left = reader.read(); left > 0; --left) {
    const std::span<const std::byte> name = reader.take(reader.read());
    names.emplace_back(reinterpret_cast<const char*>(name.data()), name.size());
  }
  require(reader.read() == names.size());
  std::map<std::string, std::span<const std::byte>> tensors;
  for (const std::string& name : names) {
    const auto record = reader.read<TensorRecord>();
    require(record.magic == kTensorMagic && record.rank >= 0);
    reader.take(record.rank * sizeof(int64_t));
    tensors[name] = reader.take(reader.read());
  }
  return tensors;
}

}  // namespace ingot::runtime

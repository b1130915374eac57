#include "support/npz.h"

#include "runtime/npy.h"
#include "runtime/runtime.h"
#include "support/archive.h"
#include "support/error.h"

namespace ingot {
namespace {

using runtime::kNpySuffix;

Array read_npy(const Bytes& file) {
  runtime::Npy array;
  try {
    array = runtime::parse_npy(file.view());
  } catch (const runtime::Error& error) {
    throw UserError(error.what());
  }
  const size_t size = array.stored.size();
  if (array.is_plain())
    return {"", array.dtype, array.shape, file.slice(array.stored.data() - file.data(), size)};
  std::vector<std::byte> plain(size);
  array.copy_to(plain.data());
  return {"", array.dtype, array.shape, Bytes::own(std::move(plain))};
}

}  // namespace

std::vector<Array> read_arrays(const std::filesystem::path& path) {
  const Bytes file = map_file(path);
  refuse_placeholder(path, file);
  std::string place = path.string();
  try {
    if (as_text(file).starts_with(runtime::kNpyMagic)) return {read_npy(file)};
    std::vector<Array> arrays;
    for (auto& [name, data] : read_zip(file)) {
      if (name.ends_with(kNpySuffix)) name.resize(name.size() - kNpySuffix.size());
      place = fmt::format("'{}' in {}", name, path.string());
      arrays.push_back(read_npy(data));
      arrays.back().name = name;
    }
    return arrays;
  } catch (const UserError& error) {
    refuse("cannot read {}: {}; save arrays with numpy.savez(file, name=array)", place, error.what());
  }
}

void write_npz(const std::vector<Array>& arrays, OutputFile& file) {
  ArchiveWriter archive(file, ArchiveWriter::Format::Zip);
  for (const Array& array : arrays) {
    archive.add(array.name + std::string(kNpySuffix),
                {Bytes::own(runtime::npy_header(array.dtype, array.shape)), array.data});
  }
  archive.finish();
}

}  // namespace ingot

#include "runtime/program/arrays.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <fstream>

#include "runtime/npy.h"
#include "runtime/packed.h"
#include "runtime/shapes.h"
#include "runtime/zip.h"

namespace ingot::runtime {
namespace {

size_t position_of(std::string_view name, const std::vector<TensorInfo>& tensors) {
  const auto named = std::ranges::find(tensors, name, &TensorInfo::name);
  if (named != tensors.end()) return named - tensors.begin();
  std::string known;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (name == "arr_" + std::to_string(i)) return i;  // what numpy.savez calls an array without a name
    known += (i == 0 ? "" : ", ") + tensors[i].name;
  }
  throw Error("it has an array '" + std::string(name) + "', but the model's inputs are: " + known);
}

std::vector<std::optional<Npy>> match_arrays(const std::vector<TensorInfo>& tensors,
                                             std::span<const std::byte> file) {
  const bool is_lone =
      std::string_view(reinterpret_cast<const char*>(file.data()), file.size()).starts_with(kNpyMagic);
  if (is_lone && tensors.size() != 1) {
    throw Error("it is one array, but the model has " + std::to_string(tensors.size()) + " inputs");
  }
  std::vector<std::optional<Npy>> arrays(tensors.size());
  for (auto& [name, data] : is_lone ? std::vector<ZipMember>{{"arr_0", file}} : index_zip(file)) {
    if (name.ends_with(kNpySuffix)) name.resize(name.size() - kNpySuffix.size());
    const size_t position = position_of(name, tensors);
    const TensorInfo& tensor = tensors[position];
    if (arrays[position]) throw Error("it has two arrays for '" + tensor.name + "'");
    const Npy& array = arrays[position].emplace(parse_npy(data));
    if (stored_type(array.dtype) != stored_type(tensor.dtype)) {
      throw Error("its '" + tensor.name + "' is " + array.dtype + ", but the model takes " + tensor.dtype);
    }
  }
  return arrays;
}

}  // namespace

Inputs read_inputs(const std::vector<TensorInfo>& tensors, const std::string& path) {
  const Mapping file = path.empty() ? Mapping() : Mapping::of_file(path);
  std::vector<std::optional<Npy>> arrays(tensors.size());
  try {
    if (!path.empty()) arrays = match_arrays(tensors, file.view());
  } catch (const Error& error) {
    throw Error("cannot use " + path + ": " + error.what() +
                "; save inputs with numpy.savez(file, name=array)");
  }
  GivenShapes given(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (arrays[i]) given[i] = arrays[i]->shape;
  }
  auto [shapes, guesses] = complete_shapes(tensors, given);
  Inputs inputs{.shapes = std::move(shapes)};
  if (!guesses.empty()) inputs.notices.push_back("running with " + guesses + "; --inputs gives other sizes");
  for (size_t i = 0; i < tensors.size(); ++i) {
    const size_t bytes = size_of(data_type(tensors[i].dtype), inputs.shapes[i]);
    std::byte* data = inputs.buffers.emplace_back(Mapping::of_zeros(bytes)).data();
    inputs.views.push_back({data, inputs.shapes[i]});
    if (arrays[i]) {
      arrays[i]->copy_to(data);
    } else {
      inputs.notices.push_back("input '" + tensors[i].name + "' was not given, so it is zeros");
    }
  }
  return inputs;
}

std::string pack_outputs(const std::vector<TensorInfo>& tensors, std::span<const TensorView> outputs) {
  std::vector<std::string> files(outputs.size());
  std::vector<ZipMember> members;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto& [data, shape] = outputs[i];
    files[i] = npy_header(tensors[i].dtype, shape);
    files[i].append(static_cast<const char*>(data), size_of(data_type(tensors[i].dtype), shape));
    members.push_back({"output_" + std::to_string(i).append(kNpySuffix), std::as_bytes(std::span(files[i]))});
  }
  return make_zip(members);
}

void write_file(const std::string& path, const std::string& contents) {
  const std::string partial = path + ".partial" + std::to_string(getpid());
  std::ofstream file(partial, std::ios::binary);
  file << contents;
  file.close();
  if (file && std::rename(partial.c_str(), path.c_str()) == 0) return;
  const std::string why = std::strerror(errno);
  std::remove(partial.c_str());
  throw Error("cannot write " + path + ": " + why);
}

}  // namespace ingot::runtime

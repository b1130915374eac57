#include "model.h"

#include <algorithm>

#include "arrays.h"
#include "gil.h"
#include "package/mlf/archive.h"
#include "runtime/shapes.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace ingot::python {
namespace {

runtime::Package open_package(const std::filesystem::path& path) {
  const WithoutGil released;
  const Bytes contents = map_file(path);
  refuse_placeholder(path, contents);
  if (package::mlf::is_archive(contents)) {
    refuse("{} is an archive for firmware; run it with ingot.tvmc.run, or compile for the target llvm",
           path.string());
  }
  return runtime::Package(path);
}

runtime::Instance start(const runtime::Package& package, std::optional<int> threads) {
  const WithoutGil released;
  return runtime::Instance(package, threads ? *threads : runtime::available_cores());
}

}  // namespace

Model::Port::Port(const runtime::TensorInfo& info)
    : name(info.name.data(), info.name.size()), dtype(dtype_named(info.dtype)) {}

Model::Model(const std::filesystem::path& path, std::optional<int> threads)
    : package_(open_package(path)),
      inputs_(manifest().inputs.begin(), manifest().inputs.end()),
      outputs_(manifest().outputs.begin(), manifest().outputs.end()),
      instance_(start(package_, threads)) {}

void Model::refuse_names(const nb::dict& inputs) const {
  std::vector<std::string> names;
  for (const runtime::TensorInfo& input : manifest().inputs) names.push_back(input.name);
  for (const auto& [key, tensor] : inputs) {
    const std::string name = nb::str(key).c_str();
    if (std::ranges::count(names, name) == 0)
      refuse("the model has no input '{}'{}", name, names.empty() ? "" : "; " + suggestion(name, names));
  }
  std::erase_if(names, [&](const std::string& name) { return inputs.contains(name.c_str()); });
  refuse("no value is given for the input '{}'", fmt::join(names, "', '"));
}

std::vector<nb::object> Model::input_arrays(nb::handle inputs) const {
  std::vector<nb::object> arrays;
  arrays.reserve(inputs_.size());
  if (nb::isinstance<nb::list>(inputs) || nb::isinstance<nb::tuple>(inputs)) {
    for (const nb::handle tensor : inputs) arrays.push_back(nb::borrow(tensor));
    if (arrays.size() != inputs_.size())
      refuse("the model has {} inputs, but is given {}", inputs_.size(), arrays.size());
  } else if (nb::isinstance<nb::dict>(inputs) || nb::hasattr(inputs, "keys")) {
    const nb::dict named = nb::isinstance<nb::dict>(inputs) ? nb::borrow<nb::dict>(inputs)
                                                            : nb::borrow<nb::dict>(nb::dict().type()(inputs));
    for (const Port& input : inputs_) {
      arrays.push_back(named.get(input.name, nb::handle()));
      if (!arrays.back().is_valid()) refuse_names(named);
    }
    if (named.size() != inputs_.size()) refuse_names(named);
  } else {
    throw nb::type_error("the inputs must be a mapping from names to tensors, or a list of tensors");
  }
  for (size_t i = 0; i < arrays.size(); ++i)
    arrays[i] = dense_array(arrays[i], inputs_[i].dtype, manifest().inputs[i].name);
  return arrays;
}

nb::list Model::run(nb::handle inputs, runtime::Trace* trace) {
  const std::vector<nb::object> arrays = input_arrays(inputs);
  std::vector<runtime::TensorView> views(arrays.size());
  std::ranges::transform(arrays, views.begin(), view_of);
  return manifest().has_open_shapes() ? run_and_copy(views, trace) : run_in_place(views, trace);
}

void Model::reset() {
  const WithoutGil released;
  const std::scoped_lock lock(mutex_);
  instance_.reset();
}

nb::list Model::run_in_place(std::span<const runtime::TensorView> inputs, runtime::Trace* trace) {
  runtime::check_shapes(manifest().inputs, inputs);
  std::vector<const void*> sources(inputs.size());
  std::ranges::transform(inputs, sources.begin(), &runtime::TensorView::data);
  nb::list outputs;
  std::vector<void*> destinations(outputs_.size());
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const nb::object array = outputs_[i].arrays.take(outputs_[i].dtype, manifest().outputs[i].shape);
    destinations[i] = bytes_of(array).data();
    outputs.append(array);
  }
  const WithoutGil released;
  const std::scoped_lock lock(mutex_);
  instance_.run(sources, destinations, trace);
  return outputs;
}

nb::list Model::run_and_copy(std::span<const runtime::TensorView> inputs, runtime::Trace* trace) {
  nb::list outputs;
  std::unique_lock lock(mutex_, std::defer_lock);
  std::span<const runtime::TensorView> results;
  {
    const WithoutGil released;
    lock.lock();
    results = instance_.run(inputs, trace);
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const nb::object array = outputs_[i].arrays.take(outputs_[i].dtype, results[i].shape);
    const std::span<std::byte> bytes = bytes_of(array);
    std::copy_n(static_cast<const std::byte*>(results[i].data), bytes.size(), bytes.data());
    outputs.append(array);
  }
  return outputs;
}

}  // namespace ingot::python

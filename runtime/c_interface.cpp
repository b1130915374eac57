// Implements ingot/ingot.h: it checks what C's types cannot, and turns exceptions into statuses.
#include <algorithm>
#include <cstdio>

#include "ingot/ingot.h"
#include "runtime/packed.h"
#include "runtime/runtime.h"
#include "runtime/shapes.h"

namespace ingot::runtime {
namespace {

// Reporting a full heap must not allocate.
thread_local char last_error[1024];

ingot_status fail(ingot_status status, const char* message) {
  std::snprintf(last_error, sizeof last_error, "%s", message);
  return status;
}

// An Error from `work` becomes `status`.
template <class Work>
ingot_status attempt(ingot_status status, const Work& work) {
  try {
    work();
    return INGOT_OK;
  } catch (const Error& error) {
    return fail(status, error.what());
  } catch (const std::exception& error) {
    return fail(INGOT_ERROR_SYSTEM, error.what());
  }
}

// The C form of some tensors' descriptions, into which it points.
class Ports {
 public:
  explicit Ports(const std::vector<TensorInfo>& tensors) {
    for (const TensorInfo& tensor : tensors) {
      std::vector<const char*>& names = dimension_names_.emplace_back(tensor.shape.size());
      for (const OpenDimension& open : tensor.open_dimensions) names[open.axis] = open.name.c_str();
      ingot_port& port =
          ports_.emplace_back(ingot_port{tensor.name.c_str(), tensor.dtype.c_str(), tensor.shape.size(),
                                         tensor.shape.data(), names.data(), tensor.bytes});
      if (!tensor.quantization) continue;
      port.scale_count = tensor.quantization->scales.size();
      port.scales = tensor.quantization->scales.data();
      port.zero_points = tensor.quantization->zero_points.data();
      port.quantized_axis = tensor.quantization->axis;
    }
  }

  size_t size() const { return ports_.size(); }
  const ingot_port* at(size_t index) const { return index < size() ? &ports_[index] : nullptr; }

 private:
  std::vector<std::vector<const char*>> dimension_names_;
  std::vector<ingot_port> ports_;
};

void check_memory(const char* role, const TensorInfo& tensor, std::span<const int64_t> shape,
                  const void* data, size_t bytes) {
  const auto fault = [&](const std::string& what) {
    return Error(role + (" '" + tensor.name) + "' " + what);
  };
  const DataType type = data_type(tensor.dtype);
  if (const size_t needed = size_of(type, shape); bytes != needed) {
    throw fault("has " + std::to_string(bytes) + " bytes, but " + tensor.dtype + shape_text(shape) +
                " takes " + std::to_string(needed));
  }
  if (bytes > 0 && data == nullptr) throw fault("is null");
  if (reinterpret_cast<uintptr_t>(data) % size_of(type, {}) != 0) {
    throw fault("is not aligned for " + tensor.dtype);
  }
}

bool overlap(const ingot_buffer& output, const void* data, size_t bytes) {
  const auto first = reinterpret_cast<uintptr_t>(output.data);
  const auto second = reinterpret_cast<uintptr_t>(data);
  return std::max(first, second) < std::min(first + output.bytes, second + bytes);
}

}  // namespace
}  // namespace ingot::runtime

using namespace ingot::runtime;

struct ingot_package {
  Package package;
  Ports inputs{package.manifest().inputs};
  Ports outputs{package.manifest().outputs};
};

struct ingot_instance {
  Package package;
  Instance instance;
  const Manifest& manifest = package.manifest();
  // These are kept so that a run allocates nothing.
  std::vector<TensorView> views = std::vector<TensorView>(manifest.inputs.size());
  std::vector<const void*> input_data = std::vector<const void*>(manifest.inputs.size());
  std::vector<void*> output_data = std::vector<void*>(manifest.outputs.size());
  bool is_tracing = false;
  Trace trace;

  void bind_inputs(std::span<const ingot_tensor> inputs) {
    check_count("inputs", inputs.size(), views.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      const TensorInfo& tensor = manifest.inputs[i];
      const bool has_shape = inputs[i].shape != nullptr;
      if (!has_shape && !tensor.open_dimensions.empty()) {
        throw Error("input '" + tensor.name + "' is " + tensor.shape_text() + ", so it needs a shape");
      }
      views[i] = {inputs[i].data, has_shape ? std::span(inputs[i].shape, inputs[i].rank) : tensor.shape};
      input_data[i] = inputs[i].data;
    }
    check_shapes(manifest.inputs, views);
    for (size_t i = 0; i < inputs.size(); ++i) {
      check_memory("input", manifest.inputs[i], views[i].shape, inputs[i].data, inputs[i].bytes);
    }
  }

  void bind_outputs(std::span<const ingot_tensor> inputs, std::span<const ingot_buffer> outputs) {
    if (manifest.has_open_shapes()) throw Error("the model has open dimensions, so use ingot_instance_run");
    check_count("outputs", outputs.size(), output_data.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      const TensorInfo& tensor = manifest.outputs[i];
      check_memory("output", tensor, tensor.shape, outputs[i].data, outputs[i].bytes);
      const auto clashes = [&](const auto& other) { return overlap(outputs[i], other.data, other.bytes); };
      if (std::ranges::any_of(inputs, clashes) || std::ranges::any_of(outputs.first(i), clashes)) {
        throw Error("output '" + tensor.name + "' overlaps another tensor");
      }
      output_data[i] = outputs[i].data;
    }
  }

  Trace* active_trace() { return is_tracing ? &trace : nullptr; }
};

int ingot_api_version() { return INGOT_API_VERSION; }

const char* ingot_last_error() { return last_error; }

ingot_status ingot_package_open(const char* path, ingot_package** package) {
  if (package != nullptr) *package = nullptr;
  if (path == nullptr || package == nullptr) return fail(INGOT_ERROR_ARGUMENT, "an argument is null");
  return attempt(INGOT_ERROR_PACKAGE, [&] { *package = new ingot_package{Package(path)}; });
}

void ingot_package_close(ingot_package* package) { delete package; }

size_t ingot_package_input_count(const ingot_package* package) { return package->inputs.size(); }

size_t ingot_package_output_count(const ingot_package* package) { return package->outputs.size(); }

const ingot_port* ingot_package_input(const ingot_package* package, size_t index) {
  return package->inputs.at(index);
}

const ingot_port* ingot_package_output(const ingot_package* package, size_t index) {
  return package->outputs.at(index);
}

ingot_status ingot_instance_create(const ingot_package* package, int threads, ingot_instance** instance) {
  if (instance != nullptr) *instance = nullptr;
  if (package == nullptr || instance == nullptr) return fail(INGOT_ERROR_ARGUMENT, "an argument is null");
  if (threads < 0) return fail(INGOT_ERROR_ARGUMENT, "the number of threads is negative");
  return attempt(INGOT_ERROR_PACKAGE, [&] {
    const int count = threads > 0 ? threads : available_cores();
    *instance = new ingot_instance{package->package, Instance(package->package, count)};
  });
}

void ingot_instance_destroy(ingot_instance* instance) { delete instance; }

ingot_status ingot_instance_run(ingot_instance* instance, const ingot_tensor* inputs, size_t input_count,
                                ingot_tensor* outputs, size_t output_count) {
  if (instance == nullptr || (inputs == nullptr && input_count > 0) || outputs == nullptr) {
    return fail(INGOT_ERROR_ARGUMENT, "an argument is null");
  }
  const std::vector<TensorInfo>& tensors = instance->manifest.outputs;
  const ingot_status status = attempt(INGOT_ERROR_ARGUMENT, [&] {
    instance->bind_inputs({inputs, input_count});
    check_count("outputs", output_count, tensors.size());
  });
  if (status != INGOT_OK) return status;
  return attempt(INGOT_ERROR_INFERENCE, [&] {
    const std::span<const TensorView> results =
        instance->instance.run(instance->views, instance->active_trace());
    for (size_t i = 0; i < results.size(); ++i) {
      const auto& [data, shape] = results[i];
      outputs[i] = {data, size_of(data_type(tensors[i].dtype), shape), shape.data(), shape.size()};
    }
  });
}

ingot_status ingot_instance_run_into(ingot_instance* instance, const ingot_tensor* inputs, size_t input_count,
                                     const ingot_buffer* outputs, size_t output_count) {
  if (instance == nullptr || (inputs == nullptr && input_count > 0) || outputs == nullptr) {
    return fail(INGOT_ERROR_ARGUMENT, "an argument is null");
  }
  const ingot_status status = attempt(INGOT_ERROR_ARGUMENT, [&] {
    instance->bind_inputs({inputs, input_count});
    instance->bind_outputs({inputs, input_count}, {outputs, output_count});
  });
  if (status != INGOT_OK) return status;
  return attempt(INGOT_ERROR_INFERENCE, [&] {
    instance->instance.run(instance->input_data, instance->output_data, instance->active_trace());
  });
}

void ingot_instance_reset(ingot_instance* instance) { instance->instance.reset(); }

void ingot_instance_set_tracing(ingot_instance* instance, int enabled) {
  instance->is_tracing = enabled != 0;
}

size_t ingot_instance_trace(const ingot_instance* instance, ingot_call* calls, size_t capacity) {
  for (size_t i = 0; i < std::min(capacity, instance->trace.size()); ++i) {
    const auto& [step, start, duration] = instance->trace[i];
    calls[i] = {static_cast<size_t>(step), instance->manifest.steps[step].kernel.c_str(), start, duration};
  }
  return instance->trace.size();
}

// A loaded package, run on NumPy arrays and DLPack tensors.
#pragma once

#include <nanobind/nanobind.h>

#include <filesystem>
#include <mutex>
#include <optional>
#include <vector>

#include "arrays.h"
#include "runtime/runtime.h"

namespace ingot::python {

namespace nb = nanobind;

/// Its functions are called with the GIL held, and release it while they work or wait.
class Model {
 public:
  Model(const std::filesystem::path& path, std::optional<int> threads);

  const runtime::Manifest& manifest() const { return package_.manifest(); }
  /// `inputs` maps names to tensors, or lists them in model order. The outputs are new arrays.
  nb::list run(nb::handle inputs, runtime::Trace* trace = nullptr);
  void reset();

 private:
  /// What each call needs of an input or output, made once.
  struct Port {
    explicit Port(const runtime::TensorInfo& info);

    nb::str name;
    nb::object dtype;
    ArrayPool arrays;
  };

  std::vector<nb::object> input_arrays(nb::handle inputs) const;
  [[noreturn]] void refuse_names(const nb::dict& inputs) const;
  nb::list run_in_place(std::span<const runtime::TensorView> inputs, runtime::Trace* trace);
  nb::list run_and_copy(std::span<const runtime::TensorView> inputs, runtime::Trace* trace);

  runtime::Package package_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  /// Never waited for with the GIL held, so its owner may wait for the GIL.
  std::mutex mutex_;
  runtime::Instance instance_;
};

}  // namespace ingot::python

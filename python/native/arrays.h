// NumPy's C interface, which makes and reads an array several times faster than its Python one.
#pragma once

#include <nanobind/nanobind.h>

#include <array>
#include <span>
#include <string>

#include "runtime/runtime.h"

namespace ingot::python {

namespace nb = nanobind;

/// Must come before any of the functions below.
void import_numpy();

/// The numpy.dtype with this name.
nb::object dtype_named(const std::string& name);

/// A NumPy array or DLPack tensor, as a dense and aligned array. It is copied only if it is not that already.
nb::object dense_array(nb::handle tensor, nb::handle dtype, const std::string& input);

/// Its elements are not set.
nb::object new_array(nb::handle dtype, std::span<const int64_t> shape);

/// The same, but a large one reuses the memory of one that nothing refers to any more: fresh pages cost more
/// than most models spend on filling them.
class ArrayPool {
 public:
  nb::object take(nb::handle dtype, std::span<const int64_t> shape);

 private:
  /// Two, since an output is often the next run's input.
  std::array<nb::object, 2> blocks_;
  size_t oldest_ = 0;
};

// Of the arrays that these return.
runtime::TensorView view_of(nb::handle array);
std::span<std::byte> bytes_of(nb::handle array);

}  // namespace ingot::python

// NumPy's C interface, which makes and reads an array several times faster than its Python one.
#pragma once

#include <nanobind/nanobind.h>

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

// Of what `dense_array` or `new_array` returned.
runtime::TensorView view_of(nb::handle array);
std::span<std::byte> bytes_of(nb::handle array);

}  // namespace ingot::python

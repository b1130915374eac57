#include "arrays.h"

#include <nanobind/ndarray.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "support/error.h"

namespace ingot::python {
namespace {

PyArrayObject* as_array(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }
PyArray_Descr* as_descriptor(nb::handle dtype) { return reinterpret_cast<PyArray_Descr*>(dtype.ptr()); }
/// NumPy's constructors take over a reference to the type.
PyArray_Descr* given_away(nb::handle dtype) { return as_descriptor(dtype.inc_ref()); }

nb::object owned(PyObject* result) {
  if (result == nullptr) nb::raise_python_error();
  return nb::steal(result);
}

nb::object dtype_of(const nb::dlpack::dtype& type, const std::string& input) {
  using enum nb::dlpack::dtype_code;
  switch (static_cast<nb::dlpack::dtype_code>(type.lanes == 1 && type.bits % 8 == 0 ? type.code : -1)) {
    case Int: return dtype_named(fmt::format("int{}", type.bits));
    case UInt: return dtype_named(fmt::format("uint{}", type.bits));
    case Float: return dtype_named(fmt::format("float{}", type.bits));
    case Bfloat: return dtype_named("bfloat16");
    case Bool: return dtype_named("bool");
    case Float8_E4M3FN: return dtype_named("float8_e4m3fn");
    case Float8_E4M3FNUZ: return dtype_named("float8_e4m3fnuz");
    case Float8_E5M2: return dtype_named("float8_e5m2");
    case Float8_E5M2FNUZ: return dtype_named("float8_e5m2fnuz");
    case Float8_E8M0FNU: return dtype_named("float8_e8m0fnu");
    default: refuse("input '{}' has an element type that ingot cannot take through DLPack", input);
  }
}

/// The start of DLPack's table of C functions, which a tensor's type may offer.
struct ExchangeApi {
  uint32_t major_version;
  uint32_t minor_version;
  const void* previous;
  const void* allocate;
  int (*export_tensor)(void* object, void** tensor);
};

/// A capsule from that table, or else `source`. PyTorch's `__dlpack__` takes microseconds.
nb::object exported(nb::handle source) {
  const nb::object table = nb::getattr(source.type(), "__dlpack_c_exchange_api__", nb::none());
  if (!nb::isinstance<nb::capsule>(table)) return nb::borrow(source);
  const auto* api =
      static_cast<const ExchangeApi*>(nb::borrow<nb::capsule>(table).data("dlpack_exchange_api"));
  if (api->major_version != nb::dlpack::major_version) return nb::borrow(source);
  void* tensor = nullptr;
  if (api->export_tensor(source.ptr(), &tensor) != 0) nb::raise_python_error();
  return nb::capsule(tensor, "dltensor_versioned");
}

/// numpy.from_dlpack would do, but for bfloat16 and the 8-bit floats.
nb::object view_through_dlpack(nb::handle source, const std::string& input) {
  using Tensor = nb::ndarray<nb::ro>;
  // PyTorch negates some views lazily, and DLPack does not tell of it.
  const nb::object plain =
      nb::hasattr(source, "resolve_neg") ? source.attr("resolve_neg")() : nb::borrow(source);
  auto tensor = std::make_unique<Tensor>();
  if (!nb::try_cast(exported(plain), *tensor)) {
    throw nb::type_error(fmt::format("input '{}' is a {}, but must be a NumPy array or a DLPack tensor",
                                     input, nb::inst_name(source).c_str())
                             .c_str());
  }
  if (tensor->device_type() != nb::device::cpu::value &&
      tensor->device_type() != nb::device::cuda_host::value)
    refuse("input '{}' is on another device; copy it to the CPU first", input);
  std::vector<npy_intp> strides(tensor->stride_ptr(), tensor->stride_ptr() + tensor->ndim());
  for (npy_intp& stride : strides) stride *= static_cast<npy_intp>(tensor->itemsize());
  nb::object view = owned(PyArray_NewFromDescr(
      &PyArray_Type, given_away(dtype_of(tensor->dtype(), input)), static_cast<int>(tensor->ndim()),
      tensor->shape_ptr(), strides.data(), const_cast<void*>(tensor->data()), 0, nullptr));
  nb::capsule owner(tensor.release(), [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  if (PyArray_SetBaseObject(as_array(view), owner.release().ptr()) < 0) nb::raise_python_error();
  return view;
}

}  // namespace

void import_numpy() {
  if (PyArray_ImportNumPyAPI() < 0) nb::raise_python_error();
}

nb::object dtype_named(const std::string& name) {
  const nb::handle dtype(reinterpret_cast<PyObject*>(&PyArrayDescr_Type));
  try {
    return dtype(name.c_str());
  } catch (const nb::python_error&) {
    nb::module_::import_("ml_dtypes");  // gives NumPy the types that it lacks, but takes long to import
    return dtype(name.c_str());
  }
}

nb::object dense_array(nb::handle tensor, nb::handle dtype, const std::string& input) {
  const nb::object array = PyArray_Check(tensor.ptr())               ? nb::borrow(tensor)
                           : PyArray_IsScalar(tensor.ptr(), Generic) ? owned(PyArray_FROM_O(tensor.ptr()))
                                                                     : view_through_dlpack(tensor, input);
  PyArray_Descr* const given = PyArray_DESCR(as_array(array));
  if (given != as_descriptor(dtype) &&
      !PyArray_CanCastTypeTo(given, as_descriptor(dtype), NPY_EQUIV_CASTING)) {
    refuse("input '{}' is {}, but the model takes {}; convert it first", input,
           nb::str(nb::handle(reinterpret_cast<PyObject*>(given))).c_str(), nb::str(dtype).c_str());
  }
  return owned(PyArray_FromArray(as_array(array), given_away(dtype), NPY_ARRAY_IN_ARRAY));
}

nb::object new_array(nb::handle dtype, std::span<const int64_t> shape) {
  return owned(PyArray_Empty(static_cast<int>(shape.size()), shape.data(), given_away(dtype), 0));
}

nb::object ArrayPool::take(nb::handle dtype, std::span<const int64_t> shape) {
  constexpr int64_t kLeastPooledBytes = 64 << 10;
  const int64_t element_bytes = PyDataType_ELSIZE(as_descriptor(dtype));
  const int64_t bytes = std::reduce(shape.begin(), shape.end(), element_bytes, std::multiplies());
  if (bytes < kLeastPooledBytes) return new_array(dtype, shape);
  const auto is_free = [&](const nb::object& block) {
    const auto size = block.is_valid() ? std::ssize(bytes_of(block)) : 0;
    return size >= bytes && size <= 2 * bytes && Py_REFCNT(block.ptr()) == 1;
  };
  const auto* found = std::ranges::find_if(blocks_, is_free);
  nb::object block = found != blocks_.end() ? *found : nb::object();
  if (!block.is_valid()) {
    // With room to grow, as a key-value cache does.
    block = new_array(dtype, std::array{bytes / element_bytes * 9 / 8});
    blocks_[oldest_++ % blocks_.size()] = block;
  }
  const nb::object array =
      owned(PyArray_NewFromDescr(&PyArray_Type, given_away(dtype), static_cast<int>(shape.size()),
                                 shape.data(), nullptr, bytes_of(block).data(), NPY_ARRAY_CARRAY, nullptr));
  if (PyArray_SetBaseObject(as_array(array), block.release().ptr()) < 0) throw nb::python_error();
  return array;
}

runtime::TensorView view_of(nb::handle array) {
  return {PyArray_DATA(as_array(array)),
          {PyArray_DIMS(as_array(array)), static_cast<size_t>(PyArray_NDIM(as_array(array)))}};
}

std::span<std::byte> bytes_of(nb::handle array) {
  return {static_cast<std::byte*>(PyArray_DATA(as_array(array))),
          static_cast<size_t>(PyArray_NBYTES(as_array(array)))};
}

}  // namespace ingot::python

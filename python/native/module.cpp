// ingot._native. Its types and documentation are in ingot/_native.pyi.
#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "cli/arguments.h"
#include "cli/command.h"
#include "cli/commands.h"
#include "cli/program.h"
#include "driver/library.h"
#include "gil.h"
#include "import/onnx/import.h"
#include "model.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace ingot::python {
namespace {

namespace fs = std::filesystem;
using namespace nb::literals;

/// A model's names need not be UTF-8.
nb::str decoded(const std::string& text) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  const auto raise = [](const char* type, const std::exception& error) {
    PyErr_SetObject(nb::module_::import_("ingot._errors").attr(type).ptr(),
                    decoded(printable(error.what())).ptr());
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const cli::UsageError& error) {
    raise("UsageError", error);
  } catch (const UserError& error) {
    raise("Error", error);
  } catch (const runtime::Error& error) {
    raise("Error", error);
  } catch (const std::logic_error& error) {
    raise("InternalError", error);
  }
}

/// The words come as paths, which Python encodes as the system would.
nb::str execute(const std::vector<fs::path>& words) {
  std::string text;
  {
    const WithoutGil released;
    text = cli::execute({words.begin(), words.end()});
  }
  return decoded(text);
}

std::map<std::string, bool> compile_flags() {
  std::map<std::string, bool> is_repeatable;
  const std::unique_ptr<cli::Command> command = cli::compile_command();
  for (const cli::Flag& flag : command->flags()) {
    for (const std::string& name : split(flag.names, ',')) {
      if (name.starts_with("--"))
        is_repeatable[name] = std::holds_alternative<std::vector<std::string>*>(flag.value);
    }
  }
  return is_repeatable;
}

void copy_package(const fs::path& from, const fs::path& to) {
  if (driver::is_library(from) || driver::is_library(to))
    refuse("a library and its header cannot be saved later; pass output='{}' when compiling", to.string());
  OutputFile file(to);
  file.write(map_file(from).view());
  file.commit();
}

nb::tuple shape_of(const runtime::TensorInfo& tensor) {
  nb::list shape = nb::borrow<nb::list>(nb::cast(tensor.shape));
  for (const runtime::OpenDimension& open : tensor.open_dimensions) shape[open.axis] = decoded(open.name);
  return nb::tuple(shape);
}

void bind_tensors(nb::module_& module) {
  using runtime::Quantization;
  using runtime::TensorInfo;
  nb::class_<Quantization>(module, "Quantization")
      .def_ro("scales", &Quantization::scales)
      .def_ro("zero_points", &Quantization::zero_points)
      .def_ro("axis", &Quantization::axis);
  nb::class_<TensorInfo>(module, "TensorInfo")
      .def_ro("name", &TensorInfo::name)
      .def_prop_ro("dtype", [](const TensorInfo& tensor) { return dtype_named(tensor.dtype); })
      .def_prop_ro("shape", shape_of)
      .def_ro("quantization", &TensorInfo::quantization)
      .def("__repr__", [](const TensorInfo& tensor) {
        return fmt::format("<{}: {}{}>", tensor.name, tensor.dtype, tensor.shape_text());
      });
}

struct KernelCall : runtime::StepInfo {
  double start_us = 0;
  double duration_us = 0;
};

std::vector<KernelCall> profile(Model& model, nb::handle inputs) {
  runtime::Trace trace;
  model.run(inputs, &trace);
  std::vector<KernelCall> calls;
  for (const runtime::StepCall& call : trace)
    calls.push_back({model.manifest().steps.at(call.step), call.start * 1e6, call.duration * 1e6});
  return calls;
}

void bind_model(nb::module_& module) {
  nb::class_<KernelCall>(module, "KernelCall")
      .def_ro("kernel", &KernelCall::kernel)
      .def_ro("layers", &KernelCall::layers)
      .def_ro("macs", &KernelCall::macs)
      .def_ro("start_us", &KernelCall::start_us)
      .def_ro("duration_us", &KernelCall::duration_us)
      .def("__repr__", [](const KernelCall& call) {
        return fmt::format("<{}: {:.2f} us for {}>", call.kernel, call.duration_us,
                           fmt::join(call.layers, ", "));
      });
  nb::class_<Model>(module, "Model")
      .def(nb::init<const fs::path&, std::optional<int>>(), "path"_a, "threads"_a = nb::none())
      .def_prop_ro("inputs", [](const Model& model) { return model.manifest().inputs; })
      .def_prop_ro("outputs", [](const Model& model) { return model.manifest().outputs; })
      .def(
          "run", [](Model& model, nb::handle inputs) { return model.run(inputs); }, "inputs"_a)
      .def("reset", &Model::reset)
      .def("profile", profile, "inputs"_a);
}

void bind(nb::module_& module) {
  import_numpy();
  nb::set_leak_warnings(false);  // daemon threads keep their models to the end
  nb::register_exception_translator(translate);
  module.def("execute", execute, "words"_a);
  module.def(
      "run_program",
      [](const std::vector<fs::path>& words) { return cli::run_program({words.begin(), words.end()}); },
      "words"_a);
  module.def("compile_flags", compile_flags);
  module.def("copy_package", copy_package, "source"_a, "destination"_a, nb::call_guard<WithoutGil>());
  module.def("inputs_to_fix", import::onnx_inputs_to_fix, "model"_a, nb::call_guard<WithoutGil>());
  bind_tensors(module);
  bind_model(module);
}

}  // namespace
}  // namespace ingot::python

NB_MODULE(_native, module) { ingot::python::bind(module); }

#include "driver/model.h"

#include <algorithm>

#include "import/onnx/import.h"
#include "import/tflite/import.h"
#include "passes/passes.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace ingot::driver {
namespace {

struct Format {
  std::string name;
  std::vector<std::string> suffixes;
  ir::Graph (*import)(const std::filesystem::path&, const import::InputShapes&,
                      const import::CustomOperators&);
  std::string converter;  ///< to ONNX, for a format that ingot does not read
};

const std::vector<Format>& formats() {
  static const std::vector<Format> table = {
      {"onnx", {".onnx"}, import::import_onnx, ""},
      {"tflite", {".tflite"}, import::import_tflite, ""},
      {"keras", {".h5", ".keras"}, nullptr, "`python -m tf2onnx.convert --keras`"},
      {"pb", {".pb"}, nullptr, "`python -m tf2onnx.convert --graphdef`"},
      {"pytorch", {".pt", ".pth", ".zip"}, nullptr, "torch.onnx.export"},
      {"paddle", {".pdmodel"}, nullptr, "paddle2onnx"},
      {"relay", {".relay"}, nullptr, "the framework that it came from"},
  };
  return table;
}

const Format& format_of(const ModelSource& source) {
  const std::string suffix = lower_case(source.path.extension().string());
  std::vector<std::string> names;
  for (const Format& format : formats()) {
    names.push_back(format.name);
    if (source.format.empty() ? std::ranges::count(format.suffixes, suffix) == 0
                              : format.name != source.format) {
      continue;
    }
    if (format.import != nullptr) return format;
    refuse("{}: ingot does not read {} models; make an ONNX model with {}", source.path.string(), format.name,
           format.converter);
  }
  if (!source.format.empty()) {
    refuse("unknown model format '{}'; {}", source.format, suggestion(source.format, names));
  }
  refuse("cannot tell the format of {} from its suffix; add --model-format onnx or --model-format tflite",
         source.path.string());
}

bool needs_fixed_shapes(const target::Configuration& configuration) {
  return configuration.target.is_c || configuration.executor.kind().name == "graph";
}

// Sets open batch sizes to 1 in `shapes`, and returns the names of the inputs that had one.
std::vector<std::string> pin_batch(const ir::Graph& graph, const ModelSource& source,
                                   import::InputShapes& shapes) {
  std::vector<std::string> names;
  std::vector<std::string> open_shapes;
  std::vector<std::string> examples;
  bool only_batch = true;
  for (const ir::Port& input : graph.inputs) {
    const ir::Shape& shape = graph[input.tensor].shape;
    if (ir::static_shape(shape)) continue;
    std::vector<int64_t> pinned;
    for (const ir::Expr& dimension : shape) pinned.push_back(dimension.as_int().value_or(1));
    only_batch = only_batch && shape.size() > 1 && ir::static_shape({shape.begin() + 1, shape.end()});
    names.push_back(input.name);
    open_shapes.push_back(fmt::format("'{}' {}", input.name, ir::to_string(shape)));
    examples.push_back(fmt::format("{}:[{}]", input.name, fmt::join(pinned, ",")));
    shapes[input.name] = {pinned.begin(), pinned.end()};
  }
  if (!only_batch) {
    refuse(
        "{}: dimensions are left open in {}, but C and the graph executor need fixed shapes; give their "
        "sizes in the form --input-shapes \"{}\", or use --target llvm --executor vm",
        source.path.string(), fmt::join(open_shapes, ", "), fmt::join(examples, " "));
  }
  return names;
}

}  // namespace

std::string format_name(const ModelSource& source) { return format_of(source).name; }

ir::Graph load_model(const ModelSource& source, const target::Configuration& configuration,
                     Progress& progress) {
  progress.stage("reading the model");
  refuse_placeholder(source.path, map_file(source.path));
  const Format& format = format_of(source);
  import::InputShapes shapes = source.input_shapes;
  const auto read = [&] {
    ir::Graph graph = format.import(source.path, shapes, source.custom_operators);
    if (format.name == "onnx") passes::use_integers(graph, configuration.target);
    return graph;
  };
  ir::Graph graph = read();
  if (!needs_fixed_shapes(configuration)) return graph;
  if (const std::vector<std::string> pinned = pin_batch(graph, source, shapes); !pinned.empty()) {
    progress.notice(fmt::format("compiling '{}' for a batch size of 1; --input-shapes chooses another",
                                fmt::join(pinned, "', '")));
    graph = {};  // frees the weights before they are read again
    graph = read();
  }
  for (const ir::Port& output : graph.outputs) {
    if (const ir::Shape& shape = graph[output.tensor].shape; !ir::static_shape(shape)) {
      refuse(
          "{}: the shape {} of output '{}' depends on the data, but C and the graph executor need fixed "
          "shapes; use the target llvm and its default executor",
          source.path.string(), ir::to_string(shape), output.name);
    }
  }
  return graph;
}

}  // namespace ingot::driver

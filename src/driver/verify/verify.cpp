// No single comparison is enough: a softmax hides errors from the outputs, and making a tensor an output
// stops its fusion. So there are three, all against the graph as imported.
//  1. The outputs of the model, compiled as the user would compile it.
//  2. Each layer on its own. All become outputs, and the evaluator computes each from the values that the
//     device gave its operands, so that no error is inherited and a difference belongs to that layer.
//  3. The model cut off at its logits, where it is still fused.
// If only 1 or 3 differs, bisection finds a layer such that the model differs when it is cut after that
// layer, and agrees when it is cut before it.
#include "driver/verify/verify.h"

#include <algorithm>

#include "driver/verify/layers.h"
#include "driver/verify/samples.h"
#include "support/error.h"
#include "support/process.h"

namespace ingot::driver {
namespace {

using ir::TensorId;
using Tensors = std::vector<TensorId>;

/// Of layers' results in one run of C code, which may be on a board with 16 MiB.
constexpr size_t kMostFirmwareBytes = 4 << 20;

std::optional<TensorCheck> first_failure(const std::vector<TensorCheck>& checks) {
  const auto found =
      std::ranges::find_if(checks, [](const TensorCheck& check) { return !check.comparison.agrees(); });
  return found == checks.end() ? std::nullopt : std::optional(*found);
}

class Verifier {
 public:
  Verifier(VerifyRequest request, Progress& progress)
      : request_(std::move(request)),
        progress_(progress),
        graph_(load_model(request_.compile.model, request_.compile.options.configuration, progress)),
        layers_(graph_),
        tolerance_(request_.tolerance.value_or(
            default_tolerance(graph_, request_.compile.options.configuration.target.mixes_precision))) {
    request_.run = with_machine(request_.run);
    std::ranges::transform(graph_.outputs, std::back_inserter(outputs_), &ir::Port::tensor);
  }

  Verdict run() {
    evaluate_reference();
    write_inputs();
    Verdict verdict{.tolerance = tolerance_, .outputs = check_as_outputs(outputs_)};
    for (size_t i = 0; i < outputs_.size(); ++i) verdict.outputs[i].tensor = graph_.outputs[i].name;
    for (size_t i = 0; i < inputs_.size(); ++i)
      verdict.input_shapes.emplace_back(graph_.inputs[i].name, inputs_[i].shape);

    relax_request();
    verdict.layers = check_each_layer();
    verdict.first_difference = first_failure(verdict.layers);
    if (verdict.first_difference) return verdict;

    size_t count = layers_.trunk_size();
    if (count > 0 && count < layers_.size()) verdict.first_difference = check_cut(count);
    if (!verdict.first_difference) {
      count = layers_.size();
      verdict.first_difference = first_failure(verdict.outputs);
    }
    if (verdict.first_difference) {
      verdict.first_difference = bisect(count, *verdict.first_difference);
      verdict.needs_earlier_layers = true;
    }
    return verdict;
  }

 private:
  void evaluate_reference() {
    if (!request_.compile.model.custom_operators.empty())
      refuse(
          "the reference evaluator cannot call a custom operator's function; compare `ingot run`'s outputs");
    Tensors wanted = layers_.tensors();
    wanted.insert(wanted.end(), outputs_.begin(), outputs_.end());
    std::string complaint;
    for (std::vector<ir::Array>& inputs : sample_inputs(graph_, request_.run, progress_)) {
      progress_.stage("evaluating the reference");
      try {
        const std::vector<ir::Array> values = ir::interpret(graph_, inputs, wanted);
        for (size_t i = 0; i < wanted.size(); ++i) expected_[wanted[i]] = values[i];
        inputs_ = std::move(inputs);
        return;
      } catch (const UserError& error) {
        complaint = error.what();
      }
    }
    refuse("{} cannot run on these inputs: {}; give valid ones with --inputs",
           request_.compile.model.path.string(), complaint);
  }

  /// An .npz file that ingot writes has ASCII names.
  static std::string input_name(size_t position) { return fmt::format("input_{}", position); }

  void write_inputs() {
    std::vector<Array> arrays;
    arrays.reserve(inputs_.size());
    for (size_t i = 0; i < inputs_.size(); ++i) {
      arrays.push_back({input_name(i), dtype_of(graph_.inputs[i].tensor), inputs_[i].shape, inputs_[i].data});
    }
    request_.run.inputs = arrays.empty() ? "" : folder_.path() / "inputs.npz";
    request_.run.package = request_.compile.output = folder_.path() / "module.tar";
    if (arrays.empty()) return;
    OutputFile file(request_.run.inputs);
    write_npz(arrays, file);
    file.commit();
  }

  /// With other outputs, the model need not fit in the user's pools; and the notices have been seen.
  void relax_request() {
    target::Configuration& configuration = request_.compile.options.configuration;
    configuration.notices.clear();
    configuration.pools.pins.clear();
    configuration.ram_limit.reset();
    for (target::Pool& pool : configuration.pools.workspace) pool.limit.reset();
    for (target::Pool& pool : configuration.pools.constant) pool.limit.reset();
  }

  std::vector<ir::Array> compute_on_device(const Tensors& outputs) {
    ir::Graph& graph = request_.compile.graph.emplace(graph_);
    for (size_t i = 0; i < graph.inputs.size(); ++i) graph.inputs[i].name = input_name(i);
    if (outputs != outputs_) {
      graph.outputs.clear();
      for (const TensorId id : outputs) graph.outputs.push_back({fmt::format("tensor_{}", id), id});
    }
    compile(request_.compile, progress_);
    std::vector<ir::Array> values;
    for (const Array& output : driver::run(request_.run, progress_).outputs)
      values.push_back({output.shape, output.data});
    return values;
  }

  std::string dtype_of(TensorId id) const { return std::string(ir::name_of(graph_[id].dtype)); }

  TensorCheck check(TensorId id, const ir::Array& found, const ir::Array& expected) const {
    const ir::Node& node = graph_[id];
    return {node.name, node.layers.empty() ? node.name : node.layers.back(), dtype_of(id), expected.shape,
            compare(found, expected, dtype_of(id), tolerance_)};
  }

  std::vector<TensorCheck> check_as_outputs(const Tensors& tensors) {
    std::vector<TensorCheck> checks;
    for (const ir::Array& found : compute_on_device(tensors)) {
      const TensorId id = tensors.at(checks.size());
      checks.push_back(check(id, found, expected_.at(id)));
    }
    return checks;
  }

  std::optional<TensorCheck> check_cut(size_t count) {
    return first_failure(check_as_outputs(layers_.cut_after(count)));
  }

  /// `difference` is what the first `differing` layers give.
  TensorCheck bisect(size_t differing, TensorCheck difference) {
    for (size_t agreeing = 0; agreeing + 1 < differing;) {
      const size_t middle = (agreeing + differing) / 2;
      const std::optional<TensorCheck> found = check_cut(middle);
      (found ? differing : agreeing) = middle;
      difference = found.value_or(difference);
    }
    return difference;
  }

  /// Where the layers that are checked in the same run as `first` end.
  size_t end_of_batch(size_t first) const {
    if (!request_.compile.options.configuration.target.is_c) return layers_.size();
    size_t end = first;
    for (size_t bytes = 0; end < layers_.size() && bytes < kMostFirmwareBytes; ++end) {
      bytes += expected_.at(layers_.tensors()[end]).data.size();
    }
    return end;
  }

  std::vector<TensorCheck> check_each_layer() {
    std::vector<TensorCheck> checks;
    while (checks.size() < layers_.size()) {
      Tensors shown = layers_.cut_after(checks.size());
      const size_t operands = shown.size();
      for (size_t i = checks.size(), end = end_of_batch(i); i < end; ++i)
        shown.push_back(layers_.tensors()[i]);
      const std::vector<ir::Array> found = compute_on_device(shown);

      progress_.stage("checking layers", shown.size());
      ir::Graph graph = graph_;
      graph.checks.clear();
      for (size_t i = 0; i < shown.size(); ++i) {
        ir::Node& node = graph[shown[i]];
        if (i >= operands) {
          checks.push_back(check(shown[i], found[i], expected_from(graph, shown[i])));
          if (!checks.back().comparison.agrees()) return checks;
        }
        // Operands that are exactly the reference's need no second evaluation.
        if (!std::ranges::equal(found[i].data.view(), expected_.at(shown[i]).data.view()))
          has_drifted_ = true;
        node = {
            .kind = ir::NodeKind::Constant, .dtype = node.dtype, .shape = node.shape, .data = found[i].data};
        progress_.advance();
      }
    }
    return checks;
  }

  ir::Array expected_from(const ir::Graph& graph, TensorId id) const {
    return has_drifted_ ? ir::interpret(graph, inputs_, {id}).front() : expected_.at(id);
  }

  VerifyRequest request_;
  Progress& progress_;
  ir::Graph graph_;
  Layers layers_;
  double tolerance_;
  Tensors outputs_;
  TemporaryFolder folder_;
  std::vector<ir::Array> inputs_;
  std::map<TensorId, ir::Array> expected_;
  bool has_drifted_ = false;
};

}  // namespace

double default_tolerance(const ir::Graph& graph, bool mixes_precision) {
  const auto rounds_to_half = [&](TensorId id) {
    return graph[id].is_computed() && is_half(graph[id].dtype);
  };
  return mixes_precision || std::ranges::any_of(graph.order(), rounds_to_half) ? 2e-2 : 1e-4;
}

Verdict verify(const VerifyRequest& request, Progress& progress) { return Verifier(request, progress).run(); }

}  // namespace ingot::driver

#include "executor/graph_form.h"

#include <algorithm>
#include <map>

#include "support/error.h"

namespace ingot::executor {
namespace {

using namespace ir;
using memory::Space;

constexpr size_t kMostAxes = 6;  // in TVM's C runtime

Expr byte_pointer(const std::string& name) { return variable(name, Type::pointer_to(DType::U8)); }

class FormBuilder {
 public:
  FormBuilder(const Graph& graph, const HostProgram& host, const std::string& prefix, bool link_params)
      : graph_(graph),
        host_(host),
        buffers_(host.storage.buffers),
        blocks_(memory::share_whole_buffers(host.storage)),
        prefix_(prefix),
        link_params_(link_params) {
    const auto is_taken = [&](const Port& input) {
      return input.name.starts_with(weight_prefix_) &&
             input.name.find_first_of("0123456789") == weight_prefix_.size();
    };
    while (std::ranges::any_of(graph.inputs, is_taken)) weight_prefix_ += 'p';
  }

  GraphForm build() {
    form_.storage_ids.assign(buffers_.size(), -1);
    for (const Port& input : graph_.inputs) {
      const int buffer = buffer_of(input.tensor);
      add_node(buffer, {.name = input.name, .outputs = {entry(buffer, input.tensor)}});
    }
    for (const Stmt& stmt : host_.program.host.body) {
      const auto* launch = std::get_if<Launch>(&stmt);
      launch != nullptr ? add_step(*launch) : add_check(std::get<Assert>(stmt));
    }
    for (const Port& output : graph_.outputs) {
      form_.heads.push_back(node_in(buffer_of(output.tensor), graph_[output.tensor].dtype));
      form_.nodes[form_.heads.back()].outputs.front().shape =
          static_shape(graph_[output.tensor].shape).value();
    }
    for (const auto& [block, bytes] : block_bytes_) form_.workspace_bytes += bytes;
    return std::move(form_);
  }

 private:
  int buffer_of(TensorId id) const { return host_.storage.locations.at(id).buffer; }
  int64_t bytes_of(int buffer) const { return buffers_[buffer].bytes.as_int().value(); }
  bool is_linked(int buffer) const { return link_params_ && buffers_[buffer].space == Space::Weights; }

  /// Ids are given as they are needed, since TVM's runtimes fail on one that no entry has.
  int storage_id(int buffer) {
    const int block = blocks_[buffer];
    const auto next = static_cast<int>(ids_.size());
    const int id = ids_.try_emplace(block >= 0 ? block : ~buffer, next).first->second;
    if (block >= 0) block_bytes_[block] = std::max(block_bytes_[block], bytes_of(buffer));
    return form_.storage_ids[buffer] = id;
  }

  GraphEntry entry(int buffer, TensorId id) {
    return {graph_[id].dtype, static_shape(graph_[id].shape).value(), storage_id(buffer)};
  }

  GraphEntry flat_entry(int buffer, DType dtype) {
    return {dtype, {bytes_of(buffer) / size_of(dtype)}, storage_id(buffer)};
  }

  void add_node(int buffer, GraphNode node) {
    latest_[buffer] = static_cast<int>(form_.nodes.size());
    form_.nodes.push_back(std::move(node));
  }

  /// The node whose output a buffer holds now. If there is none, it is a weight or has no elements.
  int node_in(int buffer, DType dtype) {
    if (latest_.contains(buffer)) return latest_[buffer];
    GraphNode node{.outputs = {flat_entry(buffer, dtype)}};
    if (buffers_[buffer].space == Space::Weights) {
      node.name = weight_prefix_ + std::to_string(weight_count_++);
      node.weight = buffers_[buffer].data;
    } else {
      node.name = fmt::format("empty_{}", buffer);
      node.function = "__nop";
    }
    add_node(buffer, std::move(node));
    return latest_[buffer];
  }

  void add_step(Launch launch) {
    const TensorId id = host_.storage.steps[launch.step];
    const std::vector<int>& buffers = host_.steps[launch.step].buffers;
    const size_t sources_end = 1 + graph_[id].sources().size();
    const std::string name = fmt::format("{}fused_{}_step{}", prefix_, launch.kernel, launch.step);
    const Expr weights = byte_pointer("weights");
    Function step{.name = name};
    GraphNode node{.name = name, .function = name, .outputs = {entry(buffers.front(), id)}};
    if (std::vector<int64_t>& shape = node.outputs.front().shape; shape.size() > kMostAxes) {
      shape = {element_count(graph_[id].shape).attribute()};
    }
    const auto point = [&](size_t argument, const Expr& base, int64_t bytes) {
      launch.arguments[argument] = make(Op::Offset, launch.arguments[argument].type(), {base, bytes});
    };
    const auto pass = [&](size_t argument) {
      point(argument,
            step.parameters.emplace_back(byte_pointer(fmt::format("tensor{}", step.parameters.size()))), 0);
    };
    for (size_t i = 1; i < sources_end; ++i) {
      if (is_linked(buffers[i])) {
        point(i, weights, host_.plan.places[buffers[i]]->offset);
        continue;
      }
      node.inputs.push_back(node_in(buffers[i], launch.arguments[i].dtype()));
      pass(i);
    }
    pass(0);
    if (buffers.size() > sources_end) {
      node.outputs.push_back(flat_entry(buffers.back(), DType::U8));
      pass(sources_end);
    }
    step.parameters.push_back(weights);
    step.body.emplace_back(std::move(launch));
    form_.steps.push_back(std::move(step));
    add_node(buffers.front(), std::move(node));
  }

  /// A check follows the step that computes its condition, unless that is known already.
  void add_check(const Assert& check) {
    if (check.condition.is(1)) return;
    if (check.condition.is(0)) refuse("the model fails on any input: {}", host_.errors[check.error]);
    Block& body = form_.steps.back().body;
    const Expr result = std::get<Launch>(body.front()).arguments.front();
    body.emplace_back(Assert{load(result, 0), check.error});
  }

  const Graph& graph_;
  const HostProgram& host_;
  const std::vector<memory::Buffer>& buffers_;
  std::vector<int> blocks_;  ///< by buffer
  const std::string& prefix_;
  bool link_params_;
  std::string weight_prefix_ = "p";
  int weight_count_ = 0;
  std::map<int, int> latest_;  ///< the node that last wrote each buffer
  std::map<int, int> ids_;     ///< by block, or by the complement of a buffer that is in none
  std::map<int, int64_t> block_bytes_;
  GraphForm form_;
};

}  // namespace

void require_straight_line(const Graph& graph) {
  const std::string_view other = find_unbounded(graph) ? "--target llvm --executor vm" : "--executor aot";
  INGOT_CHECK(graph.input_symbols().empty());
  for (const TensorId id : graph.order()) {
    const Node& node = graph[id];
    if (node.kind == NodeKind::State) {
      refuse("the graph executor keeps nothing between runs, and '{}' is state; use {}", node.name, other);
    }
    const bool is_control = node.kind == NodeKind::If || node.kind == NodeKind::Loop;
    if (!is_control && (node.kind != NodeKind::Size || node.operands.empty())) continue;
    refuse("the graph executor has no {}, which '{}' needs; use {}",
           is_control ? "branches or loops" : "sizes that depend on data", fmt::join(node.layers, ", "),
           other);
  }
}

GraphForm to_graph_form(const Graph& graph, const HostProgram& host, const std::string& prefix,
                        bool link_params) {
  return FormBuilder(graph, host, prefix, link_params).build();
}

}  // namespace ingot::executor

// Each stage is an ordinary kernel. Their bodies are set one after another, in a loop over the strips.
#include "kernels/strips.h"

#include <algorithm>

#include "ir/rewrite.h"
#include "kernels/generators.h"
#include "support/error.h"

namespace ingot::kernels {
namespace {

using namespace ir;
using Stages = std::vector<passes::Strips::Stage>;

class StripGenerator {
 public:
  StripGenerator(const Graph& graph, TensorId id, const passes::Strips& strips, const Addressing& addressing,
                 target::Target target)
      : graph_(graph), id_(id), strips_(strips), addressing_(addressing), target_(std::move(target)) {
    target_.tuning = {};  // stages are too small for blocks, and have no threads of their own
  }

  Kernel generate() {
    const KernelFrame& frame = kernel_frame();
    scratch_ = offset(frame.scratch, strips_.bytes.is_const() ? Expr(0) : frame.row_begin * strips_.bytes);
    builder_.loop("strip", frame.row_begin, frame.row_end, strips_.total(),
                  [&](const Expr& strip) { add_strip(strip); });

    Kernel kernel{.function = {"strips", {}, builder_.finish()},
                  .arguments = {{id_}},
                  .split = {.rows = strips_.total(), .max_threads = useful_threads(strips_.cycles)},
                  .scratch_bytes = strips_.bytes.as_int().value_or(0),
                  .macs = strips_.macs};
    for (const TensorId operand : graph_[id_].operands) kernel.arguments.push_back({operand});
    declare(kernel.function, kernel.arguments.size());
    return kernel;
  }

 private:
  void define(const Expr& symbol, const Expr& value) {
    if (!symbol.is_const()) builder_.add(Let{symbol, value});
  }

  void add_strip(const Expr& strip) {
    Shape grid = strips_.grid;
    grid.back() = strips_.strips_per_line();
    Indices start = unflatten(strip, grid);
    start.back() = start.back() * strips_.rows;
    for (size_t axis = 0; axis < start.size(); ++axis) define(strips_.start[axis], start[axis]);
    const Expr left = strips_.grid.back() - strips_.start.back();
    define(strips_.count, min(left, strips_.rows));
    builder_.branch(
        strips_.last_stages.empty() ? bool_const(true) : left >= strips_.rows,
        [&] { add_stages(strips_.stages); }, [&] { add_stages(strips_.last_stages); });
  }

  Expr position_of(TensorId tensor, const Stages& stages) const {
    const auto stage = std::ranges::find(stages, tensor, &passes::Strips::Stage::node);
    if (stage == stages.end()) return addressing_(tensor);
    if (stage->offset.defined()) return stage->position;
    return substitute(addressing_(id_), ir::bind(graph_[id_].axes(), stage->indices));
  }

  Expr pointer_to(TensorId tensor, const Stages& stages) const {
    const Node& step = graph_[id_];
    const auto stage = std::ranges::find(stages, tensor, &passes::Strips::Stage::node);
    if (stage == stages.end())
      return step.body->parameters.at(std::ranges::find(step.operands, tensor) - step.operands.begin() + 1);
    if (!stage->offset.defined()) return step.body->parameters.front();
    return make(Op::Offset, Type::pointer_to(graph_[tensor].dtype), {scratch_, stage->offset});
  }

  void add_stages(const Stages& stages) {
    const KernelFrame& frame = kernel_frame();
    for (const passes::Strips::Stage& stage : stages) {
      Kernel kernel = kernels::generate(
          graph_, stage.node, [&](TensorId tensor) { return position_of(tensor, stages); }, target_);
      INGOT_CHECK(kernel.scratch_bytes == 0);
      const Split& split = kernel.split;
      const Bindings whole = {{frame.row_begin, 0},
                              {frame.row_end, split.rows},
                              {frame.channel_begin, 0},
                              {frame.channel_end, split.channels}};
      transform(kernel.function.body, [&](const Expr& expr) { return substitute(expr, whole); });
      Block block;
      for (size_t i = 0; const auto& [tensor, elements] : kernel.arguments)
        block.emplace_back(
            Let{kernel.function.parameters[i++], offset(pointer_to(tensor, stages), elements)});
      std::ranges::move(kernel.function.body, std::back_inserter(block));
      builder_.add(If{(split.rows > 0) & (split.channels > 0), std::move(block), {}});
    }
  }

  /// Its pointers, and the symbols that it does not define itself.
  void declare(Function& function, size_t pointers) const {
    const std::vector<Expr>& outlined = graph_[id_].body->parameters;
    function.parameters.assign(outlined.begin(), outlined.begin() + static_cast<ptrdiff_t>(pointers));
    std::vector<Expr> operands;
    transform(function.body, [&](const Expr& expr) { return operands.emplace_back(expr); });
    std::ranges::copy_if(
        subexpressions(operands), std::back_inserter(function.parameters), [&](const Expr& part) {
          return is_symbol(part) && part != strips_.count && std::ranges::count(strips_.start, part) == 0;
        });
  }

  const Graph& graph_;
  TensorId id_;
  const passes::Strips& strips_;
  const Addressing& addressing_;
  target::Target target_;
  Builder builder_;
  Expr scratch_;
};

}  // namespace

Kernel generate_strips(const Graph& graph, TensorId id, const passes::Strips& strips,
                       const Addressing& addressing, const target::Target& target) {
  return StripGenerator(graph, id, strips, addressing, target).generate();
}

}  // namespace ingot::kernels

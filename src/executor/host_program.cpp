#include "executor/host_program.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "ingot/abi.h"
#include "ir/rewrite.h"
#include "ir/schedule.h"
#include "kernels/kernel.h"
#include "kernels/strips.h"

namespace ingot::executor {
namespace {

using namespace ir;
using memory::Space;

Expr byte_pointer(const std::string& name) { return variable(name, Type::pointer_to(DType::U8)); }

/// The same for kernels that differ only in the names of their symbols.
std::string text_of(Function kernel) {
  Bindings renamed;
  for (Expr& parameter : kernel.parameters) {
    if (!is_symbol(parameter)) continue;
    const Interval bounds = parameter.bounds();
    const Expr name = symbol(fmt::format("{}:{}:{}", renamed.size(), bounds.min, bounds.max), bounds);
    parameter = renamed[parameter] = name;
  }
  if (renamed.empty()) return to_string(kernel);
  for (Block* body : {&kernel.body, &kernel.portable})
    transform(*body, [&](const Expr& expr) { return substitute(expr, renamed); });
  return to_string(kernel);
}

class HostBuilder {
 public:
  /// With no workspace among the memories, the runtime supplies the memory.
  HostBuilder(const Graph& graph, const target::Target& target, const memory::Memories& memories,
              const memory::Pins& pins, const passes::StripsByStep& strips)
      : graph_(graph), schedule_(graph), reserves_(memories.workspace.empty()) {
    host_.storage = memory::assign_storage(graph, pins);
    generate_kernels(target, strips, memories.holds_scratch);
    host_.plan = memory::plan(host_.storage, memories);
    declare_parameters(memories);
  }

  HostProgram build() {
    Block& body = host_.program.host.body;
    if (reserves_) declare_slots(body);
    const std::vector<Expr> symbols = graph_.input_symbols();
    const auto is_open = [&](const Port& port) { return !static_shape(graph_[port.tensor].shape); };
    const bool open = !symbols.empty() || std::ranges::any_of(graph_.outputs, is_open);
    Expr& dimensions = host_.program.dimensions;
    if (open) dimensions = variable("dimensions", Type::pointer_to(DType::I64));
    int position = 0;
    for (const Expr& symbol : symbols)
      body.emplace_back(Let{symbol, cast(DType::Index, load(dimensions, position++))});
    if (host_.plan.state_bytes > 0) start_state(body);

    note_checks(graph_.checks);
    for (const TensorId id : graph_.order()) {
      for (const Region& inner : graph_[id].regions) note_checks(inner.checks);
    }
    add_scope(Schedule::kTop, {}, body);

    for (const Port& output : open ? graph_.outputs : std::vector<Port>()) {
      for (const Expr& extent : graph_[output.tensor].shape) {
        body.emplace_back(Store{dimensions, position++, cast(DType::I64, extent), bool_const(true)});
      }
    }
    return std::move(host_);
  }

 private:
  /// The buffers, with their sizes, that have memory on every path to the current statement.
  using Reserved = std::vector<std::pair<int, Shape>>;

  void generate_kernels(const target::Target& target, const passes::StripsByStep& strips, bool plan_scratch) {
    memory::Storage& storage = host_.storage;
    const kernels::Addressing addressing = [&](TensorId id) { return storage.locations.at(id).position; };
    for (int step = 0; const TensorId id : storage.steps) {
      const kernels::Kernel& kernel = kernels_.emplace_back(
          strips.contains(id) ? kernels::generate_strips(graph_, id, strips.at(id), addressing, target)
                              : kernels::generate(graph_, id, addressing, target));
      // A Kernel node's scratch may have any size, so it is always planned, and not each thread's own.
      const Expr planned = graph_[id].scratch_bytes + (plan_scratch ? kernel.scratch_bytes : 0);
      if (!planned.is(0)) {
        scratch_buffers_[step] = static_cast<int>(storage.buffers.size());
        storage.buffers.push_back({.bytes = planned, .first = step, .last = step});
      }
      ++step;
    }
  }

  void declare_parameters(const memory::Memories& memories) {
    Program& program = host_.program;
    program.host.name = INGOT_ENTRY_SYMBOL;
    program.input_count = static_cast<int>(graph_.inputs.size());
    program.output_count = reserves_ ? 0 : static_cast<int>(graph_.outputs.size());
    const auto declare = [&](const std::string& name, size_t count, bool numbered) {
      for (size_t i = 0; i < count; ++i) {
        program.host.parameters.push_back(
            byte_pointer(numbered || count > 1 ? name + std::to_string(i) : name));
      }
    };
    declare("input", program.input_count, true);
    declare("output", program.output_count, true);
    declare("weights", memories.constant.size(), false);
    declare("workspace", std::max<size_t>(memories.workspace.size(), 1), false);
  }

  static Expr slot_pointer(int slot) { return byte_pointer("slot" + std::to_string(slot)); }

  void declare_slots(Block& body) {
    const auto outputs = static_cast<int>(graph_.outputs.size());
    host_.slots = memory::share_whole_buffers(host_.storage);
    host_.slot_count = outputs;
    for (size_t id = 0; const memory::Buffer& buffer : host_.storage.buffers) {
      int& slot = host_.slots[id++];
      if (buffer.space == Space::Workspace) slot += outputs;
      if (buffer.space == Space::Output) slot = buffer.port;
      host_.slot_count = std::max(host_.slot_count, slot + 1);
    }
    for (int slot = 0; slot < host_.slot_count; ++slot) {
      body.emplace_back(Let{slot_pointer(slot), host_.program.host.parameters.back(), true});
    }
  }

  Expr pointer_into(int id, DType dtype, const Expr& elements) const {
    const memory::Buffer& buffer = host_.storage.buffers[id];
    const Program& program = host_.program;
    const auto at = [&](const Expr& base, int64_t bytes) {
      return make(Op::Offset, Type::pointer_to(dtype), {base, bytes + elements * size_of(dtype)});
    };
    if (reserves_ && host_.slots[id] >= 0) return at(slot_pointer(host_.slots[id]), 0);
    if (buffer.space == Space::State) return at(program.state, host_.plan.states.at(id).offset);
    if (buffer.space == Space::Input) return at(program.host.parameters[buffer.port], 0);
    if (buffer.space == Space::Output)
      return at(program.host.parameters[program.input_count + buffer.port], 0);
    const memory::Place place = host_.plan.places[id].value_or(memory::Place{});
    return at(program.host.parameters[program.input_count + program.output_count + place.pool], place.offset);
  }

  /// The first run, and the first after a reset, gives the states their initial values. So memory that is all
  /// zeros is a fresh state, and whoever runs the model needs to know only its size.
  void start_state(Block& body) {
    const Expr& memory = host_.program.state = byte_pointer("state");
    const Expr always = bool_const(true);
    Block start;
    for (const auto& [id, state] : host_.plan.states) {
      const Bytes& data = host_.storage.buffers[id].data;
      const Expr count = state.start ? Expr(data.size()) : ceil_div(data.size(), memory::kStateWord);
      const Expr i = counter("i", max(count, 2));
      int64_t word = 0;
      std::copy_n(data.data(), std::min(data.size(), sizeof word), reinterpret_cast<std::byte*>(&word));
      const Expr value =
          state.start ? load(pointer_into(*state.start, DType::U8, 0), i) : int_const(DType::I64, word);
      start.emplace_back(For{i, 0, count, 1, {Store{pointer_into(id, value.dtype(), 0), i, value, always}}});
    }
    const Expr mark = host_.plan.state_bytes - 1;
    start.emplace_back(Store{memory, mark, int_const(DType::U8, 1), always});
    body.emplace_back(If{equal(load(memory, mark), 0), std::move(start), {}});
  }

  Expr scalar(TensorId id) const {
    const memory::Location& location = host_.storage.locations.at(id);
    return load(pointer_into(location.buffer, graph_[id].dtype, 0), location.position);
  }

  int error(const std::string& message) {
    std::vector<std::string>& errors = host_.errors;
    if (std::ranges::count(errors, message) == 0) errors.push_back(message);
    return static_cast<int>(std::ranges::find(errors, message) - errors.begin());
  }

  void note_checks(const std::vector<Check>& checks) {
    for (const Check& check : checks) messages_[check.condition] = check.message;
  }

  void add_scope(Schedule::Scope scope, Reserved reserved, Block& block) {
    for (const TensorId id : schedule_.nodes_in(scope)) {
      const Node& node = graph_[id];
      const bool is_step = is_next_step(id);
      if (is_step && reserves_) reserve(id, reserved, block);
      if (is_step && reserves_) reserve_scratch(block);
      if (is_step) block.emplace_back(launch(id));
      if (messages_.contains(id))
        block.emplace_back(Assert{is_step ? scalar(id) : node.value, error(messages_[id])});
      if (node.kind == NodeKind::Size && !node.operands.empty() && !node.symbol.is_const()) {
        const Interval bounds = node.symbol.bounds();
        block.emplace_back(Let{
            node.symbol, clamp(cast(DType::Index, scalar(node.operands.front())), bounds.min, bounds.max)});
      }
      if (node.kind == NodeKind::If) {
        Block then = region(id, 0, reserved);
        block.emplace_back(If{scalar(node.operands.front()), std::move(then), region(id, 1, reserved)});
      }
      if (node.kind == NodeKind::Loop) node.is_band ? add_band(id, block) : add_loop(id, reserved, block);
    }
  }

  bool is_next_step(TensorId id) const {
    return host_.steps.size() < kernels_.size() && host_.storage.steps[host_.steps.size()] == id;
  }

  /// Its counts of rows are formulas of the iteration, and a step with no rows to compute is skipped.
  void add_band(TensorId band, Block& block) {
    Block body;
    for (const TensorId id : schedule_.nodes_in(schedule_.scope_inside(band, 0))) {
      const Node& node = graph_[id];
      if (node.kind == NodeKind::Size && !node.operands.empty())
        body.emplace_back(Let{node.symbol, cast(DType::Index, graph_[node.operands.front()].value)});
      if (!is_next_step(id)) continue;
      Launch call = launch(id);
      const std::vector<int>& buffers = host_.steps.back().buffers;
      if (std::ranges::count(buffers, buffers.front()) > 1)
        call.split.max_threads = 1;  // rows slide in order
      const Expr has_work = element_count(node.shape) * element_count(node.reduction) > 0;
      body.push_back(has_work.is(1) ? Stmt(std::move(call)) : Stmt(If{has_work, {std::move(call)}, {}}));
    }
    const Node& loop = graph_[band];
    block.emplace_back(For{graph_[loop.parameters.back()].symbol, 0, loop.trips, 1, std::move(body)});
  }

  Block region(TensorId control, size_t position, const Reserved& reserved) {
    Block block;
    add_scope(schedule_.scope_inside(control, position), reserved, block);
    return block;
  }

  void add_loop(TensorId id, const Reserved& reserved, Block& block) {
    const Node& loop = graph_[id];
    const Expr& iteration = graph_[loop.parameters.back()].symbol;
    const Expr going = loop.stops_early ? scalar(loop.parameters.front()) : bool_const(true);
    if (iteration.is_const()) {
      block.emplace_back(If{going & (loop.trips > 0), region(id, 0, reserved), {}});
    } else {
      block.emplace_back(For{iteration, 0, loop.trips, 1, region(id, 0, reserved), going});
    }
  }

  int out_of_memory() { return error("there is not enough memory for inputs of these sizes"); }

  void reserve_scratch(Block& block) {
    const auto scratch = scratch_buffers_.find(static_cast<int>(host_.steps.size()));
    if (scratch == scratch_buffers_.end()) return;
    const int slot = host_.slots[scratch->second];
    block.emplace_back(
        Reserve{slot_pointer(slot), slot, host_.storage.buffers[scratch->second].bytes, out_of_memory()});
  }

  void reserve(TensorId id, Reserved& reserved, Block& block) {
    constexpr double kMostElements = 0x1p44;
    const memory::Location& location = host_.storage.locations.at(id);
    if (host_.storage.buffers[location.buffer].space == Space::State) return;
    if (std::ranges::count(reserved, std::pair(location.buffer, location.whole)) > 0) return;
    reserved.emplace_back(location.buffer, location.whole);
    const int failure = out_of_memory();
    const Expr elements = element_count(location.whole);
    if (static_cast<double>(elements.bounds().max) > kMostElements) {
      Expr product = 1.0;  // in floating point, where it cannot wrap
      for (const Expr& extent : location.whole) product = product * cast(DType::F64, extent);
      block.emplace_back(Assert{product < kMostElements, failure});
    }
    const int slot = host_.slots[location.buffer];
    block.emplace_back(Reserve{slot_pointer(slot), slot, elements * size_of(graph_[id].dtype), failure});
  }

  Launch launch(TensorId id) {
    const auto step = static_cast<int>(host_.steps.size());
    kernels::Kernel& kernel = kernels_[step];
    Launch call{step, {}, kernel.function.parameters, kernel.split};
    std::vector<int> buffers;
    for (size_t i = 0; const auto& [tensor, elements] : kernel.arguments) {
      buffers.push_back(host_.storage.locations.at(tensor).buffer);
      call.arguments[i++] = pointer_into(buffers.back(), graph_[tensor].dtype, elements);
    }
    if (scratch_buffers_.contains(step)) {
      kernel.function.parameters.push_back(kernel_frame().scratch);
      call.arguments.push_back(pointer_into(buffers.emplace_back(scratch_buffers_[step]), DType::U8, 0));
    }
    const auto [named, is_new] = names_.try_emplace(
        text_of(kernel.function), fmt::format("{}_{}", kernel.function.name, names_.size()));
    call.kernel = kernel.function.name = named->second;
    if (is_new) host_.program.kernels.push_back(std::move(kernel.function));
    host_.steps.push_back(
        {call.kernel, graph_[id].layers, kernel.macs, kernel.scratch_bytes, std::move(buffers)});
    return call;
  }

  const Graph& graph_;
  Schedule schedule_;
  bool reserves_;
  HostProgram host_;
  std::vector<kernels::Kernel> kernels_;                ///< of each step
  std::unordered_map<int, int> scratch_buffers_;        ///< by step
  std::unordered_map<std::string, std::string> names_;  ///< of kernels, by their text
  std::unordered_map<TensorId, std::string> messages_;  ///< of checks, by their conditions
};

}  // namespace

std::optional<TensorId> find_unbounded(const Graph& graph) {
  constexpr int64_t kFewElements = int64_t{1} << 20;
  constexpr int64_t kTooManyElements = int64_t{1} << 32;
  const auto has_no_bound = [](const Expr& symbol) {
    return symbol.bounds().max >= std::numeric_limits<int32_t>::max();
  };
  std::vector<TensorId> tensors;
  std::ranges::transform(graph.inputs, std::back_inserter(tensors), &Port::tensor);
  std::ranges::copy(graph.order(), std::back_inserter(tensors));
  for (const TensorId id : tensors) {
    const Expr elements = element_count(graph[id].shape);
    const int64_t limit =
        std::ranges::any_of(find_all(Op::Var, {elements}), has_no_bound) ? kFewElements : kTooManyElements;
    if (!elements.is_const() && elements.bounds().max > limit) return id;
  }
  return {};
}

HostProgram build_aot(const Graph& graph, const target::Target& target, const memory::Memories& memories,
                      const memory::Pins& pins, const passes::StripsByStep& strips) {
  return HostBuilder(graph, target, memories, pins, strips).build();
}

HostProgram build_vm(const Graph& graph, const target::Target& target, const passes::StripsByStep& strips) {
  return HostBuilder(graph, target, {.workspace = {}}, {}, strips).build();
}

}  // namespace ingot::executor

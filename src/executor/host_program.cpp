#include "executor/host_program.h"

#include <algorithm>
#include <unordered_map>

#include "ingot/abi.h"
#include "kernels/kernel.h"
#include "memory/placement.h"
#include "support/error.h"

namespace ingot::executor {
namespace {

using namespace ir;
using memory::Space;

int64_t static_bytes(const memory::Buffer& buffer) {
  if (!buffer.bytes.is_const()) bug("the aot executor met a buffer of {} bytes", to_string(buffer.bytes));
  return buffer.bytes.attribute();
}

/// Weights lie in the order of their use, so that a kernel which reads ahead fetches those of the next.
void place_buffers(HostProgram& host) {
  const std::vector<memory::Buffer>& buffers = host.storage.buffers;
  std::vector<size_t> weights;
  std::vector<size_t> temporaries;
  std::vector<memory::Request> requests;
  for (size_t id = 0; id < buffers.size(); ++id) {
    const memory::Buffer& buffer = buffers[id];
    if (buffer.space == Space::Weights) weights.push_back(id);
    if (buffer.space != Space::Workspace || buffer.first < 0) continue;
    temporaries.push_back(id);
    requests.push_back({static_bytes(buffer), buffer.first, buffer.last, {}});
  }
  host.offsets.resize(buffers.size());
  std::ranges::stable_sort(weights, {}, [&](size_t id) { return buffers[id].first; });
  for (const size_t id : weights) {
    host.offsets[id] = (host.weight_bytes + INGOT_ALIGNMENT - 1) / INGOT_ALIGNMENT * INGOT_ALIGNMENT;
    host.weight_bytes = host.offsets[id] + static_bytes(buffers[id]);
  }
  const memory::Pool pool{"workspace", {}};
  const memory::Placement placement = memory::place(requests, {&pool, 1}, INGOT_ALIGNMENT);
  for (size_t i = 0; i < temporaries.size(); ++i) host.offsets[temporaries[i]] = placement.places[i].offset;
  host.workspace_bytes = placement.pool_bytes.front();
  host.live_bytes = placement.live_bytes;
}

void declare_parameters(const Graph& graph, Program& program) {
  const auto declare = [&](const std::string& name) {
    program.host.parameters.push_back(variable(name, Type::pointer_to(DType::U8)));
  };
  program.host.name = INGOT_ENTRY_SYMBOL;
  for (; program.input_count < std::ssize(graph.inputs); ++program.input_count) {
    declare("input" + std::to_string(program.input_count));
  }
  for (; program.output_count < std::ssize(graph.outputs); ++program.output_count) {
    declare("output" + std::to_string(program.output_count));
  }
  declare("weights");
  declare("workspace");
}

Expr pointer_to(const Graph& graph, const HostProgram& host, const kernels::Argument& argument) {
  const int id = host.storage.locations.at(argument.tensor).buffer;
  const memory::Buffer& buffer = host.storage.buffers[id];
  const Program& program = host.program;
  int parameter = program.input_count + program.output_count + (buffer.space == Space::Workspace ? 1 : 0);
  if (buffer.space == Space::Input) parameter = buffer.port;
  if (buffer.space == Space::Output) parameter = program.input_count + buffer.port;
  const DType dtype = graph[argument.tensor].dtype;
  return make(Op::Offset, Type::pointer_to(dtype),
              {program.host.parameters[parameter], host.offsets[id] + argument.offset * size_of(dtype)});
}

}  // namespace

HostProgram build_aot(const Graph& graph, const target::Target& target) {
  HostProgram host;
  host.storage = memory::assign_storage(graph);
  place_buffers(host);
  Program& program = host.program;
  declare_parameters(graph, program);
  const kernels::Addressing addressing = [&](TensorId id) { return host.storage.locations.at(id).position; };

  std::unordered_map<std::string, std::string> names;  // of kernels, by their text
  for (const TensorId id : host.storage.steps) {
    kernels::Kernel kernel = kernels::generate(graph, id, addressing, target);
    Launch launch{static_cast<int>(host.steps.size()), {}, kernel.function.parameters, kernel.split};
    for (size_t i = 0; i < kernel.arguments.size(); ++i)
      launch.arguments[i] = pointer_to(graph, host, kernel.arguments[i]);
    const auto [named, is_new] = names.try_emplace(to_string(kernel.function),
                                                   fmt::format("{}_{}", kernel.function.name, names.size()));
    launch.kernel = kernel.function.name = named->second;
    if (is_new) program.kernels.push_back(std::move(kernel.function));
    host.steps.push_back({launch.kernel, graph[id].layers, kernel.macs, kernel.scratch_bytes});
    const Expr output = launch.arguments.front();
    program.host.body.emplace_back(std::move(launch));

    for (const Check& check : graph.checks) {
      if (check.condition != id) continue;
      program.host.body.emplace_back(Assert{load(output, 0), static_cast<int>(host.errors.size())});
      host.errors.push_back(check.message);
    }
  }
  return host;
}

}  // namespace ingot::executor

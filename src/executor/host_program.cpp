#include "executor/host_program.h"

#include <fmt/format.h>

#include <unordered_map>

#include "ingot/abi.h"
#include "kernels/kernel.h"

namespace ingot::executor {
namespace {

using namespace ir;
using memory::Space;

void declare_parameters(const Graph& graph, const memory::Memories& memories, Program& program) {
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
  const auto declare_pools = [&](const std::string& name, size_t count) {
    for (size_t i = 0; i < count; ++i) declare(count == 1 ? name : name + std::to_string(i));
  };
  declare_pools("weights", memories.constant.size());
  declare_pools("workspace", memories.workspace.size());
}

Expr pointer_into(const HostProgram& host, int id, DType dtype, int64_t elements) {
  const memory::Buffer& buffer = host.storage.buffers[id];
  const Program& program = host.program;
  int parameter = buffer.port + (buffer.space == Space::Output ? program.input_count : 0);
  int64_t bytes = elements * size_of(dtype);
  if (buffer.space == Space::Weights || buffer.space == Space::Workspace) {
    parameter = program.input_count + program.output_count + host.plan.places[id]->pool;
    bytes += host.plan.places[id]->offset;
  }
  return make(Op::Offset, Type::pointer_to(dtype), {program.host.parameters[parameter], bytes});
}

}  // namespace

HostProgram build_aot(const Graph& graph, const target::Target& target, const memory::Memories& memories,
                      const memory::Pins& pins) {
  HostProgram host;
  host.storage = memory::assign_storage(graph, pins);
  std::vector<memory::Buffer>& buffers = host.storage.buffers;
  const kernels::Addressing addressing = [&](TensorId id) { return host.storage.locations.at(id).position; };
  std::vector<kernels::Kernel> generated;
  std::unordered_map<int, int> scratch_buffers;  // by step
  for (int step = 0; const TensorId id : host.storage.steps) {
    const kernels::Kernel& kernel = generated.emplace_back(kernels::generate(graph, id, addressing, target));
    if (memories.holds_scratch && kernel.scratch_bytes > 0) {
      scratch_buffers[step] = static_cast<int>(buffers.size());
      buffers.push_back({.bytes = kernel.scratch_bytes, .first = step, .last = step});
    }
    ++step;
  }
  host.plan = memory::plan(host.storage, memories);
  Program& program = host.program;
  declare_parameters(graph, memories, program);

  std::unordered_map<std::string, std::string> names;  // of kernels, by their text
  for (const TensorId id : host.storage.steps) {
    kernels::Kernel& kernel = generated[host.steps.size()];
    Launch launch{static_cast<int>(host.steps.size()), {}, kernel.function.parameters, kernel.split};
    for (size_t i = 0; const auto& [tensor, elements] : kernel.arguments) {
      launch.arguments[i++] =
          pointer_into(host, host.storage.locations.at(tensor).buffer, graph[tensor].dtype, elements);
    }
    if (scratch_buffers.contains(launch.step)) {
      kernel.function.parameters.push_back(kernel_frame().scratch);
      launch.arguments.push_back(pointer_into(host, scratch_buffers[launch.step], DType::U8, 0));
    }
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

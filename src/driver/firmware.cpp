#include "driver/firmware.h"

#include <algorithm>

#include "emit/c/emit.h"
#include "support/error.h"

namespace ingot::driver {
namespace {

namespace mlf = package::mlf;

/// The generated code owns the one pool without a name.
std::vector<memory::Pool> pools_of(const std::vector<target::Pool>& named) {
  std::vector<memory::Pool> pools(std::max<size_t>(named.size(), 1));
  std::ranges::transform(named, pools.begin(),
                         [](const target::Pool& pool) { return memory::Pool{pool.name, pool.limit}; });
  return pools;
}

void check_sizes(const ir::Graph& graph, const executor::HostProgram& host) {
  int64_t most = std::ranges::max(host.plan.pool_bytes);
  for (const auto& [id, location] : host.storage.locations) {
    most = std::max({most, host.storage.buffers[location.buffer].bytes.bounds().max,
                     ir::element_count(graph[id].reduction).bounds().max});
  }
  if (most > std::numeric_limits<int32_t>::max()) {
    refuse(
        "target c counts in 32 bits, and the model has a size of {}; use smaller input shapes, or --target "
        "llvm",
        most);
  }
}

std::vector<mlf::Pool> describe_pools(const executor::HostProgram& host, const memory::Memories& memories) {
  std::vector<mlf::Pool> pools;
  pools.reserve(host.plan.pool_bytes.size());
  for (const memory::Pool& pool : memories.constant) {
    pools.push_back({pool.name, true, host.plan.pool_bytes[pools.size()], memories.constant_alignment});
  }
  for (const memory::Pool& pool : memories.workspace) {
    pools.push_back({pool.name, false, host.plan.pool_bytes[pools.size()], memories.workspace_alignment});
  }
  for (size_t id = 0; const memory::Buffer& buffer : host.storage.buffers) {
    const auto& place = host.plan.places[id++];
    if (buffer.space == memory::Space::Weights)
      pools[place->pool].weights.push_back({place->offset, buffer.data});
  }
  return pools;
}

std::vector<mlf::Storage> describe_storage(const ir::Graph& graph, const executor::HostProgram& host) {
  std::vector<mlf::Storage> list;
  for (const memory::Buffer& buffer : host.storage.buffers) {
    mlf::Storage storage{.bytes = buffer.bytes.attribute(), .first = buffer.first, .last = buffer.last};
    if (const auto& place = host.plan.places[list.size()]) storage.place = {place->pool, place->offset};
    if (buffer.space == memory::Space::Input) storage.input = graph.inputs[buffer.port].name;
    if (buffer.space == memory::Space::Output) storage.tensors = {graph.outputs[buffer.port].name};
    list.push_back(std::move(storage));
  }
  for (const ir::TensorId id : graph.order()) {
    const auto location = host.storage.locations.find(id);
    if (location == host.storage.locations.end() || graph[id].name.empty()) continue;
    std::vector<std::string>& names = list[location->second.buffer].tensors;
    if (std::ranges::count(names, graph[id].name) == 0) names.push_back(graph[id].name);
  }
  return list;
}

/// The graph executor's storage ids stand for several buffers each, and lie in no pool.
std::vector<mlf::Storage> merge_storage(const std::vector<mlf::Storage>& buffers,
                                        const executor::GraphForm& form) {
  std::vector<mlf::Storage> list;
  for (size_t buffer = 0; const int id : form.storage_ids) {
    const mlf::Storage& part = buffers[buffer++];
    if (id < 0) continue;
    if (id >= std::ssize(list)) list.resize(id + 1, {.first = std::numeric_limits<int>::max()});
    mlf::Storage& whole = list[id];
    whole.first = std::min(whole.first, part.first);
    whole.last = std::max(whole.last, part.last);
    std::ranges::copy(part.tensors, std::back_inserter(whole.tensors));
  }
  for (const executor::GraphNode& node : form.nodes) {
    if (node.function.empty()) list[node.outputs.front().storage_id].input = node.name;
    for (const executor::GraphEntry& entry : node.outputs) {
      const int64_t bytes = ir::element_count(ir::to_shape(entry.shape)).attribute() * size_of(entry.dtype);
      list[entry.storage_id].bytes = std::max(list[entry.storage_id].bytes, bytes);
    }
  }
  return list;
}

void add_sources(const executor::HostProgram& host, const std::optional<executor::GraphForm>& form,
                 const target::Target& target, mlf::Module& module) {
  std::vector<std::vector<std::string>> layers(host.steps.size());
  std::ranges::transform(host.steps, layers.begin(), &executor::Step::layers);
  const std::string prefix = mlf::prefix_of(module.name);
  std::vector<ir::Function> steps = form ? form->steps : std::vector<ir::Function>();
  for (ir::Function& step : steps) {
    module.steps.push_back({step.name, step.parameters.size() - 1});
    step.name = fmt::format("step_{}", module.steps.size() - 1);
  }
  emit::c::Source source = form
                               ? emit::c::emit(host.program.kernels, std::move(steps), prefix, layers, target)
                               : emit::c::emit(host.program, prefix, layers, target);
  module.kernel_source = std::move(source.kernels);
  module.host_source = std::move(source.host);
}

/// For a kernel that several steps share, each size is the largest of theirs.
std::vector<mlf::KernelSizes> describe_kernels(const ir::Graph& graph, const executor::HostProgram& host) {
  std::vector<mlf::KernelSizes> kernels;
  for (size_t number = 0; const executor::Step& step : host.steps) {
    const ir::TensorId result = host.storage.steps[number++];
    std::vector<ir::TensorId> tensors = graph[result].sources();
    tensors.push_back(result);
    mlf::KernelSizes sizes;
    for (const ir::TensorId id : tensors) {
      const ir::Node& node = graph[id];
      (node.kind == ir::NodeKind::Constant ? sizes.constant_bytes : sizes.io_bytes) +=
          ir::element_count(node.shape).bounds().max * size_of(node.dtype);
    }
    auto known = std::ranges::find(kernels, step.kernel, &mlf::KernelSizes::name);
    if (known == kernels.end()) known = kernels.insert(known, {step.kernel});
    *known = {step.kernel, std::max(known->workspace_bytes, step.scratch_bytes),
              std::max(known->io_bytes, sizes.io_bytes),
              std::max(known->constant_bytes, sizes.constant_bytes)};
  }
  return kernels;
}

}  // namespace

memory::Memories firmware_memories(const ir::Graph& graph, const target::Configuration& configuration) {
  if (configuration.executor.kind().name == "graph") {
    return {.constant = pools_of({}),
            .workspace = pools_of({}),
            .constant_alignment = sizeof(double),
            .holds_scratch = true};
  }
  int64_t constant_alignment = configuration.executor.get<int64_t>("constant-byte-alignment");
  int64_t workspace_alignment = configuration.executor.get<int64_t>("workspace-byte-alignment");
  for (const ir::TensorId id : graph.order()) {
    int64_t& alignment = graph[id].kind == ir::NodeKind::Constant ? constant_alignment : workspace_alignment;
    alignment = std::max<int64_t>(alignment, size_of(graph[id].dtype));
    if (!graph[id].scratch_bytes.is(0)) alignment = std::max<int64_t>(alignment, sizeof(int64_t));
    if (configuration.target.has("dsp") &&
        !graph[id].tile.empty()) {  // whose weights and patches are loaded by words
      constant_alignment = std::max<int64_t>(constant_alignment, 4);
      workspace_alignment = std::max<int64_t>(workspace_alignment, 4);
    }
  }
  return {.constant = pools_of(configuration.pools.constant),
          .workspace = pools_of(configuration.pools.workspace),
          .constant_alignment = constant_alignment,
          .workspace_alignment = workspace_alignment,
          .holds_ports = configuration.passes.get<bool>("tir.usmp.use_workspace_io"),
          .holds_scratch = true};
}

mlf::Module make_module(const std::string& name, const ir::Graph& graph, const executor::HostProgram& host,
                        const std::optional<executor::GraphForm>& form, const memory::Memories& memories,
                        const target::Configuration& configuration) {
  if (host.program.dimensions.defined() && !configuration.target.is_c) {
    refuse(
        "runtime crt needs inputs and outputs of fixed shapes; pin them with --input-shapes, or use "
        "--runtime cpp");
  }
  mlf::Module module{
      .name = name,
      .is_packed = form || configuration.executor.get<std::string>("interface-api") == "packed",
      .is_system_lib = configuration.runtime.get<bool>("system-lib"),
      .graph = ir::to_string(graph),
      .pools = describe_pools(host, memories),
      .storage = describe_storage(graph, host),
      .kernels = describe_kernels(graph, host),
      .live_bytes = host.plan.live_bytes};
  if (configuration.target.is_c) {
    check_sizes(graph, host);
    add_sources(host, form, configuration.target, module);
  }
  if (form) {
    module.storage = merge_storage(module.storage, *form);
    module.pools.resize(configuration.executor.get<bool>("link-params") ? 1 : 0);
  }
  // The ports have the first storage ids.
  for (size_t id = 0; memories.holds_ports && id < graph.inputs.size() + graph.outputs.size(); ++id) {
    module.ports.push_back(module.storage[id].place.value());
  }
  return module;
}

}  // namespace ingot::driver

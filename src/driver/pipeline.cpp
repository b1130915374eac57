#include "driver/pipeline.h"

#include "driver/back_end.h"
#include "driver/firmware.h"
#include "driver/pins.h"
#include "driver/ram.h"
#include "emit/legalize.h"
#include "executor/graph_form.h"
#include "passes/bands/plans.h"
#include "passes/offload/partition.h"
#include "passes/passes.h"
#include "support/error.h"

namespace ingot::driver {
namespace {

constexpr bool kVerifyIr = INGOT_VERIFY_IR != 0;

struct GraphPass {
  std::string name;
  void (*run)(ir::Graph&, const CompileOptions&);
};

void fuse(ir::Graph& graph, const CompileOptions& options) {
  // Even with fusion off, the parts of one layer are joined.
  const bool is_off = options.disabled_passes.contains("fuse");
  passes::fuse(graph, is_off ? 1 : options.configuration.passes.get<int64_t>("relay.FuseOps.max_depth"));
}

/// The target as the kernel generator sees it.
target::Target kernel_target(const CompileOptions& options) {
  target::Target target = options.configuration.target;
  // microTVM's users pass this to get C that builds, which ingot's always does.
  if (options.configuration.passes.get<bool>("tir.disable_vectorize") && !target.is_c) {
    target.vector_bits = 0;
    target.mixes_precision = false;
  }
  return target;
}

/// Whether bands are likely to be wanted.
bool saves_ram(const CompileOptions& options) {
  const target::Configuration& configuration = options.configuration;
  const target::Goal goal = configuration.target.goal;
  return configuration.executor.kind().name == "aot" && !options.disabled_passes.contains("bands") &&
         (goal == target::Goal::Ram || (goal == target::Goal::Balanced && configuration.target.is_c));
}

const std::vector<GraphPass>& graph_passes() {
  static const std::vector<GraphPass> all = {
      {"import", [](ir::Graph&, const CompileOptions&) {}},
      {"simplify", [](ir::Graph& graph, const CompileOptions&) { passes::simplify(graph); }},
      {"layout",
       [](ir::Graph& graph, const CompileOptions& options) {
         passes::choose_layouts(graph, kernel_target(options));
       }},
      {"fuse", fuse},
      {"fold-scales", [](ir::Graph& graph, const CompileOptions&) { passes::fold_scales(graph); }},
      {"prune",
       [](ir::Graph& graph, const CompileOptions& options) {
         passes::gather_one_hots(graph);
         passes::prune_channels(graph, kernel_target(options));
       }},
      {"offload",
       [](ir::Graph& graph, const CompileOptions& options) {
         for (const std::string& name : options.configuration.back_ends)
           passes::offload::partition(graph, passes::offload::find_back_end(name));
       }},
      {"precision",
       [](ir::Graph& graph, const CompileOptions& options) {
         passes::lower_precision(graph, kernel_target(options), options.exact_layers);
       }},
      {"winograd",
       [](ir::Graph& graph, const CompileOptions& options) {
         if (options.configuration.passes.get<bool>("ingot.winograd"))
           passes::apply_winograd(graph, kernel_target(options));
       }},
      {"widen",
       [](ir::Graph& graph, const CompileOptions& options) {
         passes::widen_convolutions(graph, kernel_target(options));
       }},
      {"pack",
       [](ir::Graph& graph, const CompileOptions& options) {
         if (saves_ram(options)) passes::bands::split_dense_layers(graph);
         passes::pack_operands(graph, kernel_target(options));
         fuse(graph, options);  // packing adds maps of weights and of activations
         passes::hoist_operands(graph, kernel_target(options));
       }},
      {"rescale",
       [](ir::Graph& graph, const CompileOptions& options) {
         passes::simplify_functions_of_bytes(graph, kernel_target(options));
         passes::simplify_rescaling(graph);
         passes::quantize_by_thresholds(graph, kernel_target(options));
         passes::join_channel_constants(graph, kernel_target(options));
       }},
      {"fold-constants", [](ir::Graph& graph, const CompileOptions&) { passes::fold_constants(graph); }},
      {"insert-copies",
       [](ir::Graph& graph, const CompileOptions& options) {
         passes::insert_copies(graph,
                               /*whole_buffers=*/options.configuration.executor.kind().name == "graph");
       }},
  };
  return all;
}

void optimize(ir::Graph& graph, CompileOptions options, Progress& progress) {
  // Layouts make a pointwise convolution and a dense layer look alike.
  if (!options.exact_products.empty())
    options.exact_layers = passes::layers_with(graph, options.exact_products);
  for (const GraphPass& pass : graph_passes()) {
    progress.stage("optimising: " + pass.name);
    graph.work_for({});
    if (options.print_ir_before.contains(pass.name))
      options.print_ir("before " + pass.name, ir::to_string(graph));
    if (pass.run == fuse || !options.disabled_passes.contains(pass.name)) pass.run(graph, options);
    if (kVerifyIr) ir::verify(graph);
    if (options.print_ir_after.contains(pass.name))
      options.print_ir("after " + pass.name, ir::to_string(graph));
  }
}

void after_loop_pass(const std::string& name, const ir::Program& program, const CompileOptions& options) {
  if (kVerifyIr) ir::verify(program);
  if (options.print_ir_after.contains(name)) options.print_ir("after " + name, ir::to_string(program));
}

/// The executor that was named; otherwise aot, unless a size has no bound.
std::string choose_executor(const ir::Graph& graph, const target::Configuration& configuration) {
  const std::string& named = configuration.executor.kind().name;
  if (named == "graph") executor::require_straight_line(graph);
  const std::optional<ir::TensorId> unbounded = executor::find_unbounded(graph);
  if (!unbounded || named == "vm") return named;
  const bool needs_aot = configuration.target.is_c || configuration.runtime.kind().name != "cpp";
  if (!configuration.is_executor_named && !needs_aot) return "vm";
  const ir::Node& node = graph[*unbounded];
  refuse(
      "the {} executor needs a bound on every size, and '{}' has the shape {}; pin or bound open "
      "dimensions with --input-shapes, or use --target llvm --executor vm",
      named, node.name.empty() ? fmt::to_string(fmt::join(node.layers, ", ")) : node.name,
      ir::to_string(node.shape));
}

package::Contents describe(const executor::HostProgram& host) {
  package::Contents contents;
  runtime::Manifest& manifest = contents.manifest;
  manifest.weight_bytes = host.plan.weight_bytes;
  manifest.workspace_bytes = host.plan.workspace_bytes;
  manifest.state_bytes = host.plan.state_bytes;
  manifest.slots = host.slot_count;
  manifest.errors = host.errors;
  for (const executor::Step& step : host.steps) {
    manifest.steps.push_back({step.kernel, step.layers, step.macs / step.calls});
    manifest.scratch_bytes = std::max(manifest.scratch_bytes, step.scratch_bytes);
  }
  for (size_t id = 0; const memory::Buffer& buffer : host.storage.buffers) {
    if (buffer.space == memory::Space::Weights)
      contents.weights.push_back({host.plan.places[id]->offset, buffer.data});
    ++id;
  }
  return contents;
}

/// Bands are formed here, since the plan that is chosen depends on what its program really takes.
executor::HostProgram build_host(ir::Graph& graph, const std::string& executor_name,
                                 const memory::Memories& memories, const memory::Pins& pins,
                                 const CompileOptions& options) {
  const target::Target target = kernel_target(options);
  if (executor_name == "aot" && (target.is_c || target.goal == target::Goal::Ram))
    return build_within_ram(graph, target, memories, pins, options);
  if (options.print_ir_before.contains("strips")) options.print_ir("before strips", ir::to_string(graph));
  const bool has_strips =
      !target.is_c && executor_name != "graph" && !options.disabled_passes.contains("strips");
  const passes::StripsByStep strips =
      has_strips ? passes::form_strips(graph, target) : passes::StripsByStep();
  if (options.print_ir_after.contains("strips")) options.print_ir("after strips", ir::to_string(graph));
  return executor_name == "vm" ? executor::build_vm(graph, target, strips)
                               : executor::build_aot(graph, target, memories, pins, strips);
}

Build run_pipeline(ir::Graph graph, const CompileOptions& options, Progress& progress) {
  const target::Configuration& configuration = options.configuration;
  const target::Target& target = configuration.target;
  const auto wanted = [&](const char* format) { return options.dump_formats.contains(format); };
  Build built;

  const Pins pins(graph, configuration.pools, configuration.passes.get<bool>("tir.usmp.use_workspace_io"));
  optimize(graph, options, progress);
  const memory::Pins pinned = pins.resolve(graph);

  progress.stage("generating loops");
  const memory::Memories memories =
      target.is_c ? firmware_memories(graph, configuration) : memory::Memories();
  const std::string executor_name = choose_executor(graph, configuration);
  if (options.print_ir_before.contains("bands")) options.print_ir("before bands", ir::to_string(graph));
  executor::HostProgram host = build_host(graph, executor_name, memories, pinned, options);
  if (kVerifyIr) ir::verify(graph);
  if (options.print_ir_after.contains("bands")) options.print_ir("after bands", ir::to_string(graph));
  if (options.print_ir_before.contains("generate")) options.print_ir("before generate", ir::to_string(graph));
  if (wanted("relay")) built.dumps["relay"] = ir::to_string(graph);
  after_loop_pass("generate", host.program, options);
  if (wanted("tir")) built.dumps["tir"] = ir::to_string(host.program);
  progress.stage("legalising");
  if (options.print_ir_before.contains("legalize"))
    options.print_ir("before legalize", ir::to_string(host.program));
  for (ir::Function& kernel : host.program.kernels) emit::legalize(kernel, target);
  emit::legalize(host.program.host, target);
  after_loop_pass("legalize", host.program, options);
  built.contents = describe(host);
  built.contents.manifest.executor = executor_name;
  emit_code(graph, host, memories, options, built, progress);
  return built;
}

}  // namespace

std::vector<std::string> pass_names() {
  std::vector<std::string> names;
  for (const GraphPass& pass : graph_passes()) names.push_back(pass.name);
  names.insert(names.end(), {"strips", "bands", "generate", "legalize"});
  return names;
}

Build build(ir::Graph graph, const CompileOptions& options, Progress& progress) {
  if (!options.configuration.ram_limit || options.configuration.target.goal == target::Goal::Ram)
    return run_pipeline(std::move(graph), options, progress);
  try {
    return run_pipeline(graph, options, progress);
  } catch (const UserError&) {  // kernels that take less scratch may still fit
    CompileOptions frugal = options;
    frugal.configuration.target.goal = target::Goal::Ram;
    return run_pipeline(std::move(graph), frugal, progress);
  }
}

}  // namespace ingot::driver

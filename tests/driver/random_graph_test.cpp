// Generated code against the evaluator. INGOT_RANDOM_GRAPHS asks for more graphs, and INGOT_SEED for others.
#include "driver/random_graph.h"

#include <gmock/gmock.h>

#include <cmath>
#include <numeric>
#include <ranges>

#include "driver/compile.h"
#include "driver/pipeline.h"
#include "driver/ports.h"
#include "driver/ram.h"
#include "driver/run.h"
#include "fixtures/toy_package.h"
#include "ops/tensors.h"
#include "target/tuning.h"

namespace ingot::driver {
namespace {

std::vector<ir::Array> run_natively(const ir::Graph& graph, const std::vector<ir::Array>& arrays,
                                    const CompileOptions& options, int threads,
                                    int64_t* workspace_bytes = nullptr) {
  Progress progress;
  package::Contents contents = build(graph, options, progress).contents;
  if (workspace_bytes != nullptr) *workspace_bytes = contents.manifest.workspace_bytes;
  contents.manifest.triple = options.configuration.target.triple;
  contents.manifest.runtime = "cpp";
  describe_ports(graph).add_to(contents.manifest);
  const fixtures::Folder folder;
  runtime::Instance instance(runtime::Package(fixtures::write_package(contents, folder / "model.tar")),
                             threads);

  std::vector<runtime::TensorView> inputs;
  inputs.reserve(arrays.size());
  for (const auto& [shape, data] : arrays) inputs.push_back({data.data(), shape});
  std::vector<ir::Array> outputs;
  for (const auto& [data, shape] : instance.run(inputs)) {
    const auto* first = static_cast<const float*>(data);
    const int64_t count = std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
    outputs.push_back({{shape.begin(), shape.end()}, Bytes::own(std::vector(first, first + count))});
  }
  return outputs;
}

auto seeds(unsigned usual_count) {
  const char* count = std::getenv("INGOT_RANDOM_GRAPHS");
  const unsigned first = std::getenv("INGOT_SEED") != nullptr ? std::stoul(std::getenv("INGOT_SEED")) : 0;
  return std::views::iota(
      first, first + (count != nullptr ? static_cast<unsigned>(std::stoul(count)) : usual_count));
}

std::vector<ir::Array> run_on_a_board(const RandomGraph& model, const CompileOptions& options) {
  const fixtures::Folder folder;
  Progress progress;
  std::vector<Array> arrays;
  arrays.reserve(model.inputs.size());
  for (const auto& [shape, data] : model.inputs)
    arrays.push_back({model.graph.inputs[arrays.size()].name, "float32", shape, data});
  OutputFile file(folder / "inputs.npz");
  write_npz(arrays, file);
  file.commit();
  compile({.model = {.path = "random.onnx"},
           .output = folder / "model.tar",
           .options = options,
           .graph = model.graph},
          progress);
  std::vector<ir::Array> outputs;
  for (const Array& output :
       run({.package = folder / "model.tar", .device = "qemu", .inputs = folder / "inputs.npz"}, progress)
           .outputs)
    outputs.push_back({output.shape, output.data});
  return outputs;
}

void compare(const RandomGraph& model, const std::vector<ir::Array>& expected, CompileOptions options,
             int threads, int64_t* workspace_bytes = nullptr) {
  const double tolerance = options.configuration.target.mixes_precision ? 3e-2 : 1e-4;
  std::string optimized;
  options.print_ir_after = {"bands"};
  options.print_ir = [&](std::string_view, const std::string& text) { optimized = text; };
  std::vector<ir::Array> actual;
  ASSERT_NO_THROW(actual = options.configuration.target.is_c
                               ? run_on_a_board(model, options)
                               : run_natively(model.graph, model.inputs, options, threads, workspace_bytes))
      << ir::to_string(model.graph);
  for (size_t output = 0; output < expected.size(); ++output) {
    ASSERT_EQ(actual[output].shape, expected[output].shape) << ir::to_string(model.graph);
    const std::vector<float> found = ops::elements_in(actual[output].data);
    const std::vector<float> reference = ops::elements_in(expected[output].data);
    const float largest = std::abs(std::ranges::max(reference, {}, [](float x) { return std::abs(x); }));
    for (size_t i = 0; i < reference.size(); ++i) {
      ASSERT_NEAR(found[i], reference[i], tolerance * (largest + 0.1))
          << "element " << i << " of output " << output << " of\n"
          << ir::to_string(model.graph) << "optimised to\n"
          << optimized;
    }
  }
}

struct Setting {
  const char* name;
  const char* target;
  std::vector<std::string> pass_config;
  const char* goal = "balanced";
  bool mixes_precision = false;
};

class RandomGraphs : public testing::TestWithParam<Setting> {};

TEST_P(RandomGraphs, AgreeWithTheEvaluator) {
  CompileOptions options;
  options.configuration = target::configure(
      {.target = GetParam().target, .pass_config = GetParam().pass_config, .goal = GetParam().goal});
  options.configuration.target.mixes_precision = GetParam().mixes_precision;
  for (const std::string& feature : options.configuration.target.features) {
    if (!target::configure().target.has(feature)) GTEST_SKIP() << "this CPU has no " << feature;
  }
  for (const unsigned seed : seeds(60)) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const RandomGraph model(seed, seed % 2 == 1);
    ASSERT_NO_FATAL_FAILURE(compare(model, ir::interpret(model.graph, model.inputs), options, 1 + seed % 3));
  }
}

INSTANTIATE_TEST_SUITE_P(, RandomGraphs,
                         testing::Values(Setting{"Host", "llvm"},
                                         Setting{"Skylake", "llvm -mcpu=skylake-avx512"},
                                         Setting{"Haswell", "llvm -mcpu=haswell"},
                                         Setting{"Baseline", "llvm -mcpu=x86-64"},
                                         Setting{"Scalar", "llvm", {"tir.disable_vectorize=1"}},
                                         Setting{"Unfused", "llvm", {"relay.FuseOps.max_depth=1"}},
                                         Setting{"Mixed", "llvm -mcpu=cooperlake", {}, "balanced", true},
                                         Setting{"Banded", "llvm", {}, "ram"}),
                         [](const auto& setting) { return setting.param.name; });

TEST(RandomConfigurations, AgreeWithTheEvaluator) {
  for (const unsigned seed : seeds(24)) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const RandomGraph model(seed, seed % 2 == 1);
    const std::vector<ir::Array> expected = ir::interpret(model.graph, model.inputs);
    CompileOptions options;
    options.configuration = target::configure({.pass_config = {"ingot.poor_configs=1"}});
    ASSERT_NO_FATAL_FAILURE(compare(model, expected, options, 1));
    target::Tuning& tuning = *options.configuration.target.tuning;
    std::mt19937 random(seed);
    for (const auto& [key, kernel] : tuning.kernels) {
      for (const target::Knob& knob : target::kKnobs)
        tuning.overrides[key].*knob.value =
            std::min<int64_t>(knob.least + static_cast<int64_t>(random() % (random() % 16 + 1)), knob.most);
    }
    ASSERT_NO_FATAL_FAILURE(compare(model, expected, options, 3));
  }
}

TEST(RandomFirmware, AgreesWithTheEvaluator) {
  for (const unsigned seed : seeds(8)) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const RandomGraph model(seed, false);
    const auto is_fixed = [&](const ir::Port& port) {
      return ir::static_shape(model.graph[port.tensor].shape).has_value();
    };
    if (!std::ranges::all_of(model.graph.outputs, is_fixed)) continue;
    CompileOptions options;
    options.configuration =
        target::configure({.target = seed % 4 == 3 ? "c -mcpu=cortex-m4" : "c -mcpu=cortex-m55"});
    ASSERT_NO_FATAL_FAILURE(compare(model, ir::interpret(model.graph, model.inputs), options, 1));
  }
}

// Without bands, with those that take the least RAM, and with those that a limit in between asks for.
TEST(RandomNetworks, AgreeWithTheEvaluatorInBands) {
  int halved = 0;
  for (const unsigned seed : seeds(30)) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const RandomGraph model = RandomGraph::network(seed);
    const std::vector<ir::Array> expected = ir::interpret(model.graph, model.inputs);
    const bool vectorizes = seed % 3 == 0;
    CompileOptions options;
    options.configuration = target::configure(
        {.pass_config = {fmt::format("tir.disable_vectorize={}", !vectorizes)}, .goal = "ram"});
    CompileOptions unbanded = options;
    unbanded.disabled_passes = {"bands"};
    int64_t whole = 0;
    int64_t least = 0;
    ASSERT_NO_FATAL_FAILURE(compare(model, expected, unbanded, 1, &whole));
    ASSERT_NO_FATAL_FAILURE(compare(model, expected, options, 2, &least));
    halved += 2 * least < whole ? 1 : 0;
    if (least >= whole) continue;

    const int64_t allowed = least + (whole - least) / (2 + seed % 5);
    int64_t limit = allowed + stack_allowance({.vector_bits = vectorizes ? 128 : 0});
    for (const std::vector<ir::Array>* ports : {&model.inputs, &expected}) {
      for (const ir::Array& port : *ports) limit += std::ssize(port.data.view());
    }
    options.configuration.ram_limit = limit;
    int64_t between = 0;
    ASSERT_NO_FATAL_FAILURE(compare(model, expected, options, 1, &between));
    EXPECT_LE(between, allowed);
  }
  EXPECT_GE(3 * halved, std::ssize(seeds(30)));
}

TEST(GeneratedCode, SumsAllOfEightByteProducts) {
  ir::Graph graph;
  const ir::Tensor x = graph.input("x", ir::DType::U8, {8});
  const ir::Tensor weights = graph.input("w", ir::DType::I8, {8});
  const ir::Tensor sum = graph.contract(
      {}, ir::DType::I32, {8}, [&](const auto&, const auto& r) { return x(r); },
      [&](const auto&, const auto& r) { return weights(r); });
  graph.outputs = {
      {"y", graph.compute({}, [&](const auto& i) { return cast(ir::DType::F32, sum(i)); }).id(), {}}};
  const ir::Array counting{{8}, Bytes::own(std::vector<int8_t>{1, 2, 3, 4, 5, 6, 7, 8})};
  EXPECT_THAT(ops::elements_in(run_natively(graph, {counting, counting}, {}, 1)[0].data),
              testing::ElementsAre(204));
}

}  // namespace
}  // namespace ingot::driver

// Generated code against the evaluator. INGOT_RANDOM_GRAPHS asks for a longer run.
#include "driver/random_graph.h"

#include <gmock/gmock.h>

#include <cmath>

#include "driver/pipeline.h"
#include "fixtures/toy_package.h"
#include "ops/tensors.h"

namespace ingot::driver {
namespace {

std::vector<std::vector<float>> run_natively(const RandomGraph& model, const CompileOptions& options,
                                             int threads) {
  Progress progress;
  package::Contents contents = build(model.graph, options, progress).contents;
  const auto describe = [&](const ir::Port& port) {
    const ir::Shape& shape = model.graph[port.tensor].shape;
    return runtime::TensorInfo{port.name, "float32", *ir::static_shape(shape),
                               4 * *ir::element_count(shape).as_int()};
  };
  runtime::Manifest& manifest = contents.manifest;
  manifest.triple = options.configuration.target.triple;
  manifest.executor = "aot";
  manifest.runtime = "cpp";
  std::ranges::transform(model.graph.inputs, std::back_inserter(manifest.inputs), describe);
  std::ranges::transform(model.graph.outputs, std::back_inserter(manifest.outputs), describe);

  std::vector<const void*> inputs;
  std::ranges::transform(model.inputs, std::back_inserter(inputs), &Bytes::data);
  std::vector<std::vector<float>> outputs(manifest.outputs.size());
  std::vector<void*> destinations;
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs[i].assign(manifest.outputs[i].bytes / 4, NAN);
    destinations.push_back(outputs[i].data());
  }
  const fixtures::Folder folder;
  const runtime::Package package(fixtures::write_package(contents, folder / "model.tar"));
  runtime::Instance(package, threads).run(inputs, destinations);
  return outputs;
}

struct Setting {
  const char* name;
  const char* target;
  std::vector<std::string> pass_config;
};

class RandomGraphs : public testing::TestWithParam<Setting> {};

TEST_P(RandomGraphs, AgreeWithTheEvaluator) {
  CompileOptions options;
  options.configuration =
      target::configure({.target = GetParam().target, .pass_config = GetParam().pass_config});
  for (const std::string& feature : options.configuration.target.features) {
    if (!target::configure().target.has(feature)) GTEST_SKIP() << "this CPU has no " << feature;
  }
  const char* wanted = std::getenv("INGOT_RANDOM_GRAPHS");
  for (unsigned seed = 0; seed < (wanted != nullptr ? std::stoul(wanted) : 100); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const RandomGraph model(seed);
    const std::vector<Bytes> expected = ir::run(model.graph, model.inputs);
    std::vector<std::vector<float>> actual;
    ASSERT_NO_THROW(actual = run_natively(model, options, 1 + seed % 3)) << ir::to_string(model.graph);
    for (size_t output = 0; output < expected.size(); ++output) {
      const std::vector<float> reference = ops::elements_in(expected[output]);
      const float largest = std::abs(std::ranges::max(reference, {}, [](float x) { return std::abs(x); }));
      for (size_t i = 0; i < reference.size(); ++i) {
        ASSERT_NEAR(actual[output][i], reference[i], 1e-4 * largest + 1e-5)
            << "element " << i << " of output " << output << " of\n"
            << ir::to_string(model.graph);
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, RandomGraphs,
                         testing::Values(Setting{"Host", "llvm"},
                                         Setting{"Skylake", "llvm -mcpu=skylake-avx512"},
                                         Setting{"Haswell", "llvm -mcpu=haswell"},
                                         Setting{"Baseline", "llvm -mcpu=x86-64"},
                                         Setting{"Scalar", "llvm", {"tir.disable_vectorize=1"}},
                                         Setting{"Unfused", "llvm", {"relay.FuseOps.max_depth=1"}}),
                         [](const auto& setting) { return setting.param.name; });

}  // namespace
}  // namespace ingot::driver

// The runtime's one interface, on compiled code of each executor.
#include <thread>

#include "driver/pipeline.h"
#include "driver/ports.h"
#include "fixtures/errors.h"
#include "fixtures/toy_package.h"

namespace ingot::driver {
namespace {

using runtime::TensorView;
using ::testing::ElementsAre;

/// y is x + 1 backwards, and `twice` is x twice over.
runtime::Package compile(const std::string& executor, const ir::Expr& length) {
  ir::Graph graph;
  const ir::Tensor x = graph.input("x", ir::DType::F32, {length});
  const ir::Tensor y = graph.compute({length}, [&](const auto& i) { return x({length - 1 - i[0]}) + 1; });
  graph.outputs = {{"y", y.id(), {}}, {"twice", graph.concat({x, x}, 0).id(), {}}};
  const CompileOptions options{.configuration = target::configure({.executor = executor})};
  Progress progress;
  package::Contents contents = build(graph, options, progress).contents;
  contents.manifest.triple = options.configuration.target.triple;
  describe_ports(graph).add_to(contents.manifest);
  const fixtures::Folder folder;
  return runtime::Package(fixtures::write_package(contents, folder / "model.tar"));
}

std::span<const TensorView> run(runtime::Instance& instance, const void* data, int64_t length) {
  return instance.run(std::array{TensorView{data, {&length, 1}}});
}

std::vector<float> elements(const TensorView& vector) {
  const auto* first = static_cast<const float*>(vector.data);
  return {first, first + vector.shape[0]};
}

class Executors : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(, Executors, testing::Values("aot", "graph", "vm"),
                         [](const auto& name) { return name.param; });

TEST_P(Executors, InstancesRunAtOnceIntoTheCallersBuffers) {
  const runtime::Package package = compile(GetParam(), 3);
  EXPECT_EQ(package.manifest().executor, GetParam());
  std::vector<std::jthread> users;
  for (int threads = 1; threads <= 3; ++threads) {
    users.emplace_back([package, threads] {
      runtime::Instance instance(package, threads);
      for (int i = 0; i < 100; ++i) {
        const std::array<float, 3> x = {float(i), float(threads), 0};
        std::array<float, 3> y{};
        std::array<float, 6> twice{};
        instance.run(std::array<const void*, 1>{x.data()}, std::array<void*, 2>{y.data(), twice.data()});
        ASSERT_THAT(y, ElementsAre(1, threads + 1, i + 1));
        ASSERT_THAT(twice, ElementsAre(i, threads, 0, i, threads, 0));
      }
    });
  }
}

TEST_P(Executors, AnOutputMayBeTheNextInput) {
  runtime::Instance instance(compile(GetParam(), 3), 1);
  const std::array<float, 3> x = {10, 20, 30};
  TensorView y = {.data = x.data()};
  std::span<const TensorView> outputs;
  for (int i = 0; i < 3; ++i) y = (outputs = run(instance, y.data, 3))[0];
  EXPECT_THAT(elements(y), ElementsAre(33, 23, 13));
  EXPECT_THAT(elements(outputs[1]), ElementsAre(12, 22, 32, 12, 22, 32));
}

TEST(OpenShapes, AreDescribedAndServedWithinTheirBounds) {
  for (const std::string executor : {"aot", "vm"}) {
    SCOPED_TRACE(executor);
    const runtime::Package package = compile(executor, ir::symbol("n", {0, 5000}));
    const runtime::TensorInfo& twice = package.manifest().outputs[1];
    EXPECT_THAT(twice.open_dimensions, ElementsAre(runtime::OpenDimension{0, "n * 2", 0, 10000}));
    EXPECT_EQ(twice.bytes, 40000);

    runtime::Instance instance(package, 2);
    const std::vector<float> x(5001, 7);
    for (const int64_t length : {2, 0, 5000}) {
      const std::span<const TensorView> outputs = run(instance, x.data(), length);
      EXPECT_EQ(elements(outputs[0]), std::vector<float>(length, 8));
      EXPECT_EQ(elements(outputs[1]), std::vector<float>(2 * length, 7));
    }
    const void* block = run(instance, x.data(), 5000)[1].data;
    EXPECT_EQ(run(instance, x.data(), 9)[1].data, block);
    EXPECT_ERROR(runtime::Error, run(instance, x.data(), 5001), "'n', which must be at most 5000");
    EXPECT_ERROR(runtime::Error, instance.run(std::array<const void*, 1>{}, std::array<void*, 2>{}),
                 "takes shapes");
  }
}

}  // namespace
}  // namespace ingot::driver

// State, on compiled code: each run must find what the evaluator says that the last one left.
#include "driver/pipeline.h"
#include "driver/ports.h"
#include "fixtures/errors.h"
#include "fixtures/toy_package.h"
#include "ir/evaluate.h"

namespace ingot::driver {
namespace {

using ir::Indices;
using ir::Tensor;
using Numbers = std::vector<int32_t>;

constexpr int kLength = 37;

/// A model with one input and one output, whose tensors are all `kLength` int32 numbers.
class Stateful : public testing::TestWithParam<std::string> {
 protected:
  /// Its elements start as `first`, `first + step`, and so on.
  Tensor state(int first, int step) {
    Numbers start(kLength);
    for (int i = 0; i < kLength; ++i) start[i] = first + step * i;
    return graph.add({.kind = ir::NodeKind::State,
                      .dtype = ir::DType::I32,
                      .shape = {kLength},
                      .name = "kept",
                      .data = Bytes::own(std::move(start))});
  }

  Tensor each(const ir::ElementFunction& value) { return graph.compute({kLength}, value); }
  Tensor sum(const Tensor& a, const Tensor& b) {
    return each([&](const Indices& i) { return a(i) + b(i); });
  }
  Tensor backwards(const Tensor& a) {
    return each([&](const Indices& i) { return a({kLength - 1 - i[0]}) * 3; });
  }
  void update(const Tensor& kept, const Tensor& next) { graph.updates.push_back({kept.id(), next.id()}); }

  runtime::Package compile(const Tensor& y, const std::string& executor) {
    graph.outputs = {{"y", y.id(), {}}};
    const CompileOptions options{.configuration = target::configure({.executor = executor})};
    Progress progress;
    package::Contents contents = build(graph, options, progress).contents;
    contents.manifest.triple = options.configuration.target.triple;
    describe_ports(graph).add_to(contents.manifest);
    return runtime::Package(fixtures::write_package(contents, folder_ / "model.tar"));
  }

  /// Compares a few runs of two instances, one of them reset, with the evaluator.
  runtime::Manifest check(const Tensor& y) {
    const runtime::Package package = compile(y, GetParam());
    runtime::Instance first(package, 1);
    runtime::Instance second(package, 2);
    check_runs(first);
    check_runs(second);
    first.reset();
    check_runs(first);
    return package.manifest();
  }

  ir::Graph graph;
  Tensor x = graph.input("x", ir::DType::I32, {kLength});

 private:
  void check_runs(runtime::Instance& instance) const {
    ir::Graph reference = graph;
    std::vector<ir::TensorId> wanted = {graph.outputs[0].tensor};
    for (const ir::StateUpdate& update : graph.updates) wanted.push_back(update.next);
    for (int run = 0; run < 4; ++run) {
      Numbers input(kLength);
      for (int i = 0; i < kLength; ++i) input[i] = run * 100 + i * i;
      const std::vector<ir::Array> values =
          ir::interpret(reference, {{{kLength}, Bytes::own(Numbers(input))}}, wanted);
      for (size_t k = 1; const ir::StateUpdate& update : graph.updates)
        reference[update.state].data = values[k++].data;
      Numbers output(kLength);
      instance.run(std::array<const void*, 1>{input.data()}, std::array<void*, 1>{output.data()});
      const auto* expected = reinterpret_cast<const int32_t*>(values[0].data.data());
      EXPECT_THAT(output, testing::ElementsAreArray(expected, kLength)) << "in run " << run;
    }
  }

  fixtures::Folder folder_;
};
INSTANTIATE_TEST_SUITE_P(, Stateful, testing::Values("aot", "vm"),
                         [](const auto& name) { return name.param; });

TEST_P(Stateful, AnAccumulatorIsUpdatedInPlace) {
  const Tensor total = state(7, 0);
  const Tensor next = sum(total, x);
  update(total, next);
  const runtime::Manifest manifest = check(backwards(next));
  EXPECT_EQ(manifest.steps.size(), 2);
  EXPECT_EQ(manifest.workspace_bytes, 0);
  EXPECT_EQ(manifest.weight_bytes, 0);
  EXPECT_EQ(manifest.state_bytes, 4 * (kLength + 1) + 8);
}

TEST_P(Stateful, TheOldValueIsReadBeforeTheNewOneIsWritten) {
  const Tensor kept = state(1, 2);
  const Tensor next = sum(kept, x);
  update(kept, next);
  check(sum(backwards(next), kept));
}

TEST_P(Stateful, AnUpdateMayReadOtherElements) {
  const Tensor kept = state(1, 2);
  update(kept, sum(backwards(kept), x));
  check(kept);
}

TEST_P(Stateful, StatesMayChangePlaces) {
  const Tensor a = state(1, 2);
  const Tensor b = state(5, 0);
  const Tensor c = state(0, 0);
  update(a, b);
  update(b, a);
  update(c, x);
  check(sum(backwards(a), c));
}

TEST_P(Stateful, ALoopMayReadTheState) {
  const Tensor kept = state(1, 2);
  update(kept, backwards(x));
  check(graph.loop(3, {}, {x}, [&](const ir::Expr&, const std::vector<Tensor>& carried) {
    return ir::Graph::Iteration{{sum(backwards(carried[0]), kept)}};
  })[0]);
}

TEST_P(Stateful, StateThatNoOutputNeedsIsDropped) {
  const Tensor kept = state(1, 2);
  update(kept, sum(kept, x));
  EXPECT_EQ(check(backwards(x)).state_bytes, 0);
}

TEST_F(Stateful, TheGraphExecutorRefusesIt) {
  const Tensor kept = state(0, 0);
  update(kept, x);
  EXPECT_ERROR(UserError, compile(kept, "graph"), "'kept' is state; use --executor aot");
}

}  // namespace
}  // namespace ingot::driver

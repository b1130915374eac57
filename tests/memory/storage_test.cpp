#include "memory/storage.h"

#include <gtest/gtest.h>

namespace ingot::memory {
namespace {

using namespace ir;

class StorageTest : public testing::Test {
 protected:
  Tensor negated(const Tensor& x) {
    return graph.compute(x.shape(), [&](const Indices& i) { return -x(i); });
  }
  void finish(const Tensor& result) {
    graph.outputs = {{"y", negated(result).id(), {}}};
    storage = assign_storage(graph);
  }
  int buffer_of(const Tensor& x) const { return storage.locations.at(x.id()).buffer; }

  Graph graph;
  Tensor input = graph.input("x", DType::F32, {4, 4});
  Storage storage;
};

TEST_F(StorageTest, AMapOverwritesItsSourceButNeverAnInput) {
  const Tensor first = negated(input);
  const Tensor second = negated(first);
  finish(second);
  EXPECT_NE(buffer_of(first), buffer_of(input));
  EXPECT_EQ(buffer_of(second), buffer_of(first));
}

TEST_F(StorageTest, ASourceThatIsReadElsewhereOrLaterSurvives) {
  const Tensor first = negated(input);
  const Tensor second = negated(first);
  const Tensor third =
      graph.compute({4, 4}, [&](const Indices& i) { return first({i[1], i[0]}) * second({0, i[1]}); });
  finish(third);
  EXPECT_NE(buffer_of(second), buffer_of(first));
  EXPECT_NE(buffer_of(third), buffer_of(first));
  EXPECT_NE(buffer_of(third), buffer_of(second));
}

TEST_F(StorageTest, PartsLieInsideTheirConcat) {
  const Tensor left = negated(input);
  const Tensor right = negated(left);
  const Tensor joined = graph.concat({left, right}, 1);
  finish(joined);
  EXPECT_EQ(buffer_of(right), buffer_of(joined));
  const Indices i = right.node().axes();
  EXPECT_EQ(storage.locations.at(right.id()).position, i[0] * 8 + i[1] + 4);
}

}  // namespace
}  // namespace ingot::memory

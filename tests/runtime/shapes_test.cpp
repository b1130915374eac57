#include "runtime/shapes.h"

#include <cstring>
#include <utility>

#include "fixtures/errors.h"
#include "runtime/slots.h"

namespace ingot::runtime {
namespace {

using Shape = std::vector<int64_t>;

int64_t length_in(const Shape& ids, const Shape& mask) {
  const std::vector<TensorInfo> inputs = {
      {.name = "ids", .shape = {kOpen, kOpen, 4}, .open_dimensions = {{0, "batch"}, {1, "length", 1, 8}}},
      {.name = "mask", .shape = {kOpen}, .open_dimensions = {{0, "length", 1, 8}}}};
  const std::vector<TensorView> given = {{.shape = ids}, {.shape = mask}};
  check_shapes(inputs, given);
  return size_of_dimension("length", inputs, given);
}

TEST(Shapes, MayHaveAnySizeWithinTheBounds) {
  EXPECT_EQ(length_in({0, 1, 4}, {1}), 1);
  EXPECT_EQ(length_in({1000, 8, 4}, {8}), 8);
}

TEST(Shapes, AContradictionNamesItsPlace) {
  EXPECT_ERROR(Error, length_in({2, 4}, {4}),
               "'ids' has shape [2, 4], but the package takes [batch, length, 4]: its rank must be 3");
  EXPECT_ERROR(Error, length_in({2, 3, 5}, {3}), "axis 2 must be 4");
  EXPECT_ERROR(Error, length_in({2, 9, 4}, {9}), "axis 1 is 'length', which must be at most 8");
  EXPECT_ERROR(Error, length_in({2, 0, 4}, {0}), "axis 1 is 'length', which must be at least 1");
  EXPECT_ERROR(Error, length_in({-2, 3, 4}, {3}), "axis 0 is 'batch', which must be at least 0");
  EXPECT_ERROR(Error, length_in({2, 3, 4}, {5}), "axis 0 is 'length', which is 3 in axis 1 of input 'ids'");
}

TEST(Slots, GrowSeldomAndKeepTheirContents) {
  Slots slots(2, 0);
  void* block = slots.reserve(1, 0);
  ASSERT_NE(block, nullptr);
  std::memcpy(block, "kept", 5);
  int moves = 0;
  for (int64_t bytes = 0; bytes < 1 << 22; bytes += 1000) {
    void* const before = std::exchange(block, slots.reserve(1, bytes));
    moves += block != before ? 1 : 0;
    ASSERT_EQ(reinterpret_cast<uintptr_t>(block) % 64, 0);
  }
  EXPECT_LE(moves, 10);
  EXPECT_EQ(slots.reserve(1, int64_t{1} << 60), nullptr);
  EXPECT_EQ(slots.reserve(1, 1), block);
  EXPECT_STREQ(static_cast<const char*>(block), "kept");
}

}  // namespace
}  // namespace ingot::runtime

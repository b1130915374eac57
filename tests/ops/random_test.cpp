#include "ops/random.h"

#include <gtest/gtest.h>

namespace ingot::ops {
namespace {

TEST(Random, IsThreefryWithTwentyRounds) {
  const Expr zero = ir::int_const(DType::U32, 0);
  const RandomKey words = derive_key({zero, zero}, 0);
  EXPECT_EQ(words[0].as_int(), 0x6B200159);
  EXPECT_EQ(words[1].as_int(), 0x99BA4EFE);
}

}  // namespace
}  // namespace ingot::ops

#include "support/c_text.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <random>

namespace ingot {
namespace {

TEST(CText, StringsHoldAnyBytes) {
  EXPECT_EQ(c_string("a\"\\\n?\xe9"
                     "1"),
            R"("a\042\134\012\077\3511")");
}

TEST(CText, NothingEndsAComment) {
  EXPECT_EQ(c_comment("a*/b/*c?\?/\n\xc3"), "/* a* /b/ *c? ?/\\x0a\\xc3 */");
}

TEST(CText, NamesAreValidAndDistinct) {
  CNames names;
  EXPECT_EQ(names.claim("net/in:0"), "net_in_0");
  EXPECT_EQ(names.claim("NET.in.0"), "NET_in_0_1");
  EXPECT_EQ(names.claim("0"), "tensor_0");
  EXPECT_EQ(names.claim("int"), "tensor_int");
  EXPECT_EQ(names.claim("INT8_MAX"), "tensor_INT8_MAX");
  EXPECT_EQ(names.claim(""), "tensor_");
}

TEST(CText, FloatsAreExact) {
  EXPECT_EQ(c_float(6, true), "6.0f");
  EXPECT_EQ(c_float(-0.0, false), "-0.0");
  std::mt19937 random(1);
  for (int i = 0; i < 10000; ++i) {
    const double value = std::bit_cast<float>(static_cast<uint32_t>(random()));
    if (std::isfinite(value)) {
      ASSERT_EQ(std::strtod(c_float(value, true).c_str(), nullptr), value);
    }
  }
}

}  // namespace
}  // namespace ingot

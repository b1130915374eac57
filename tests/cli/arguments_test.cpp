#include "cli/arguments.h"

#include "fixtures/errors.h"
#include "support/error.h"

namespace ingot::cli {
namespace {

TEST(Arguments, CompletesUnambiguousPrefixes) {
  const std::vector<std::string> flags = {"--output-format", "--output", "--print-time", "--print-top"};
  EXPECT_EQ(complete_flag("--output", flags), "--output");
  EXPECT_EQ(complete_flag("--print-ti", flags), "--print-time");
  EXPECT_ERROR(UsageError, complete_flag("--print", flags), "--print-time or --print-top");
  EXPECT_ERROR(UsageError, complete_flag("--ouptut", flags), "did you mean '--output'?");
  EXPECT_ERROR(UserError, complete_flag("--target-cuda-arch", flags), "no target 'cuda'");
}

TEST(Arguments, InputNamesAreTakenWhole) {
  const import::InputShapes expected = {
      {"in:0", {1, 8}}, {"a/b/my-in", {2, -1, -1}}, {"x[0] y", {3}}, {"scalar", {}}};
  const import::InputShapes open = {{"ids", {import::Extent::up_to(8), {}, 3}}};
  EXPECT_EQ(parse_input_shapes("ids:[<=8, ?, 3]"), open);
  EXPECT_ERROR(UsageError, parse_input_shapes("ids:[<=0]"), "--input-shapes");
  EXPECT_EQ(parse_input_shapes("in:0:[1,8] a/b/my-in: [2, 0, -1], x[0] y:[3] scalar:[]"), expected);
}

TEST(Arguments, RefusesMalformedShapes) {
  for (const char* text : {"x", "x:", "[1]", ":[1]", "x:[1", "x:[a]", "x:[1 2]", "x:[1] y", "x:[1] x:[2]"}) {
    EXPECT_ERROR(UsageError, parse_input_shapes(text), "--input-shapes") << text;
  }
}

}  // namespace
}  // namespace ingot::cli

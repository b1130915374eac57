#include "driver/run.h"

#include <cmath>

#include "driver/elements.h"
#include "driver/report.h"
#include "fixtures/errors.h"
#include "fixtures/toy_package.h"

namespace ingot::driver {
namespace {

using fixtures::kToyElements;
using ::testing::HasSubstr;

template <class Element>
Array filled(const std::string& dtype, Element value) {
  return {"x", dtype, {5, 6}, Bytes::own(std::vector<Element>(kToyElements, value))};
}

long double last_output(const RunResult& result) {
  return element_type("float32").load(result.outputs.at(0).data.data(), kToyElements - 1);
}

class Running : public ::testing::Test {
 protected:
  RunResult run_on(const Array& input) {
    request.inputs = folder / "in.npz";
    OutputFile file(request.inputs);
    write_npz({input}, file);
    file.commit();
    return run(request, progress);
  }

  fixtures::Folder folder;
  RunRequest request = {.package = fixtures::write_package(fixtures::toy_contents(), folder / "toy.tar")};
  Progress progress;
};

TEST_F(Running, WritesOutputsByPosition) {
  request.outputs = folder / "out";
  const RunResult result = run_on(filled("float32", 2.0F));
  EXPECT_EQ(last_output(result), 13);
  const Array saved = read_arrays(folder / "out.npz").at(0);
  EXPECT_EQ(saved.name, "output_0");
  EXPECT_EQ(as_text(saved.data), as_text(result.outputs[0].data));
}

TEST_F(Running, FillsInputsRepeatably) {
  const long double random = last_output(run(request, progress));
  EXPECT_TRUE(random != 1 && std::abs(random - 1) <= 6);
  EXPECT_EQ(last_output(run(request, progress)), random);
  request.fill_mode = FillMode::Ones;
  EXPECT_EQ(last_output(run(request, progress)), 7);
  request.fill_mode = FillMode::Zeros;
  EXPECT_EQ(last_output(run(request, progress)), 1);
}

TEST_F(Running, ConvertsOnlyWhatKeepsItsMeaning) {
  EXPECT_EQ(last_output(run_on(filled("float64", 0.5))), 4);
  EXPECT_EQ(last_output(run_on(filled("int64", int64_t{3}))), 19);
  EXPECT_EQ(last_output(run_on(filled("float16", uint16_t{0x4000}))), 13);
  EXPECT_EQ(last_output(run_on(filled("bfloat16", uint16_t{0xc000}))), -11);
  EXPECT_ERROR(UserError, run_on(filled("int64", int64_t{16777217})), "holds 16777217");
  EXPECT_ERROR(UserError, run_on(filled("float64", -1e300)), "float32, cannot");
  EXPECT_ERROR(UserError, run_on(filled("uint8", uint8_t{1})), "is uint8, but the model takes float32");
}

TEST_F(Running, AFailureWritesNothing) {
  request.outputs = folder / "out.npz";
  Array input = filled("float32", 2000.0F);
  EXPECT_ERROR(UserError, run_on(input), "x is too large");
  input.shape = {6, 5};
  EXPECT_ERROR(UserError, run_on(input), "shape [6, 5], but the package takes [5, 6]");
  input.name = "X";
  EXPECT_ERROR(UserError, run_on(input), "did you mean 'x'?");
  request.outputs = request.inputs;
  EXPECT_ERROR(UserError, run_on(input), "would destroy");
  EXPECT_EQ(folder.size(), 2);
}

TEST(Report, SummarisesTimes) {
  EXPECT_EQ(format_times({1, 2, 3, 10}),
            "Execution time summary:\n"
            " mean (ms)   median (ms)    max (ms)     min (ms)     std (ms)  \n"
            "   4.0000       2.5000      10.0000       1.0000       3.5355   \n");
}

TEST(Report, TopIsOfTheFirstRow) {
  RunResult result;
  result.outputs = {{"output_0", "float32", {2, 3}, Bytes::own(std::vector<float>{0.25, -1, 0.5, 9, 9, 9})}};
  EXPECT_EQ(format_top(result, 2), "[[  2    0]\n [0.5 0.25]]\n");
  EXPECT_EQ(format_top(result, 9), "[[  2    0  1]\n [0.5 0.25 -1]]\n");
}

TEST(Report, ProfileIsSlowestFirst) {
  RunResult result;
  result.manifest.steps = {{"pool", {"p"}, 0}, {"conv", {"c", "relu"}, 60000}};
  result.profile = {{.us = 1}, {.us = 3, .calls = 2}};
  EXPECT_THAT(format_profile(result), HasSubstr("Step  Name  Duration (us)  Percent  Count  GMAC/s  Layers\n"
                                                "   1  conv           3.00     75.0      2    40.0  c, relu\n"
                                                "   0  pool           1.00     25.0      0          p\n"
                                                "      Sum            4.00    100.0      2    30.0\n"));
}

}  // namespace
}  // namespace ingot::driver

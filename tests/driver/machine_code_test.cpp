// That inner loops hold the intended instruction, and do not spill.
#include <gmock/gmock.h>

#include <map>
#include <sstream>

#include "driver/pipeline.h"
#include "ops/window.h"

namespace ingot::driver {
namespace {

using ir::DType;

enum class Layer : uint8_t { Convolution, Depthwise, Pointwise, MaxPool };

struct Case {
  const char* name;
  const char* cpu;
  DType dtype;
  const char* instruction;  ///< a regular expression
  int least_count;
  Layer layer = Layer::Convolution;
  bool mixes_precision = false;
};

/// The lines from each label to a jump back to it, unless they hold a whole loop with another label.
std::vector<std::vector<std::string>> innermost_loops(const std::string& assembly) {
  std::vector<std::vector<std::string>> loops;
  std::vector<std::string> lines;
  std::map<std::string, ptrdiff_t> labels;
  ptrdiff_t latest_start = 0;
  std::istringstream text(assembly);
  for (std::string line; std::getline(text, line);) {
    if (line.starts_with(".Lfunc_end")) labels.clear();
    if (line.starts_with(".LBB")) labels[line.substr(0, line.find(':'))] = std::ssize(lines);
    lines.push_back(line);
    const auto label = labels.find(line.substr(line.find_last_of("\t ") + 1));
    if (label == labels.end() || label->second < latest_start) continue;
    latest_start = label->second;
    loops.emplace_back(lines.begin() + latest_start, lines.end());
  }
  return loops;
}

ir::Graph graph_of(Layer layer, DType dtype) {
  constexpr int64_t kChannels = 64;
  const int64_t size = layer == Layer::Pointwise ? 1 : 3;
  const int64_t groups = layer == Layer::Depthwise ? kChannels : 1;
  ir::Graph graph;
  const ir::Tensor x = graph.input("x", dtype, {1, 24, 24, kChannels});
  const size_t bytes = kChannels * size * size * kChannels / groups * ir::size_of(dtype);
  const ir::Tensor weights =
      graph.constant(dtype == DType::U8 ? DType::I8 : dtype, {kChannels, size, size, kChannels / groups},
                     Bytes::own(std::string(bytes, 1)));
  const ops::Window window(2, {size, 2, 1, size / 2, size / 2});
  const ir::Tensor y = layer == Layer::MaxPool ? ops::pool(x, ir::Op::Max, window)
                                               : ops::convolution(x, weights, window, groups);
  graph.outputs = {{"y", y.id(), {}}};
  return graph;
}

class InnerLoop : public testing::TestWithParam<Case> {};

TEST_P(InnerLoop, IsAllInRegisters) {
  const Case& wanted = GetParam();
  CompileOptions options;
  options.configuration = target::configure({.target = std::string("llvm -mcpu=") + wanted.cpu});
  options.configuration.target.mixes_precision = wanted.mixes_precision;
  options.dump_formats = {"asm"};
  Progress progress;
  const Build built = build(graph_of(wanted.layer, wanted.dtype), options, progress);

  const testing::Matcher<const std::string&> uses = testing::ContainsRegex(wanted.instruction);
  const auto spills = testing::ContainsRegex("mm.*%rsp|%rsp.*mm|\t[dqs][0-9].*\\[(sp|x29)");
  int most = 0;
  for (const auto& loop : innermost_loops(built.dumps.at("asm"))) {
    const auto count = static_cast<int>(std::ranges::count_if(loop, testing::Matches(uses)));
    if (count > 0) {
      EXPECT_THAT(loop, testing::Each(testing::Not(spills)));
    }
    most = std::max(most, count);
  }
  EXPECT_GE(most, wanted.least_count);
}

constexpr const char* kNeon = "cortex-a53 -mtriple=aarch64-linux-gnu";
constexpr const char* kDotProduct = "cortex-a76 -mtriple=aarch64-linux-gnu";

INSTANTIATE_TEST_SUITE_P(
    , InnerLoop,
    testing::Values(Case{"Avx512", "znver4", DType::F32, "vfmadd.*zmm", 24},
                    Case{"Bfloat16", "znver4", DType::F32, "vdpbf16ps.*zmm", 24, Layer::Pointwise, true},
                    Case{"Avx2", "haswell", DType::F32, "vfmadd.*ymm", 12},
                    Case{"Sse2", "x86-64", DType::F32, "mulps.*xmm", 8},
                    Case{"Avx512Vnni", "znver4", DType::I8, "vpdpbusd.*zmm", 24},
                    Case{"AvxVnni", "alderlake", DType::I8, "vpdpbusd.*ymm", 12},
                    Case{"Avx2Integers", "haswell", DType::I8, "vpmaddwd.*ymm", 8},
                    Case{"Neon", kNeon, DType::F32, "fmla.*4s", 24},
                    Case{"NeonMatmul", kDotProduct, DType::F32, "fmla.*4s", 24, Layer::Pointwise},
                    Case{"NeonDepthwise", kDotProduct, DType::F32, "fmla.*4s", 16, Layer::Depthwise},
                    Case{"NeonMaxPool", kNeon, DType::F32, "fmax.*4s", 8, Layer::MaxPool},
                    Case{"NeonIntegers", kNeon, DType::I8, "sadalp.*4s", 16},
                    Case{"NeonIntegerDepthwise", kNeon, DType::I8, "smlal|saddw|mla", 16, Layer::Depthwise},
                    Case{"Sdot", kDotProduct, DType::I8, "sdot.*4s", 24},
                    Case{"SdotMatmul", kDotProduct, DType::I8, "sdot.*4s", 24, Layer::Pointwise},
                    Case{"SdotUnsigned", kDotProduct, DType::U8, "sdot.*4s", 24, Layer::Pointwise}),
    [](const auto& wanted) { return wanted.param.name; });

}  // namespace
}  // namespace ingot::driver

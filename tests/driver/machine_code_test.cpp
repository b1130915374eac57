// That inner loops hold the intended instruction, and do not spill.
#include <gmock/gmock.h>

#include <sstream>

#include "driver/pipeline.h"
#include "ops/window.h"

namespace ingot::driver {
namespace {

using ir::DType;

struct Case {
  const char* name;
  const char* cpu;
  DType dtype;
  const char* instruction;
  const char* registers;
  int least_count;
};

/// The basic blocks that jump back to their own start.
std::vector<std::vector<std::string>> innermost_loops(const std::string& assembly) {
  std::vector<std::vector<std::string>> loops;
  std::vector<std::string> block;
  std::string label;
  std::istringstream lines(assembly);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(".LBB")) {
      label = line.substr(0, line.find(':'));
      block.clear();
    }
    block.push_back(line);
    if (line.starts_with("\tj") && line.ends_with("\t" + label)) loops.push_back(block);
  }
  return loops;
}

class InnerLoop : public testing::TestWithParam<Case> {};

TEST_P(InnerLoop, OfAConvolutionIsAllInRegisters) {
  const Case& wanted = GetParam();
  ir::Graph graph;
  const ir::Tensor x = graph.input("x", wanted.dtype, {1, 24, 24, 64});
  const size_t weight_bytes = size_t{64} * 9 * 64 * ir::size_of(wanted.dtype);
  const ir::Tensor weights =
      graph.constant(wanted.dtype, {64, 3, 3, 64}, Bytes::own(std::string(weight_bytes, 1)));
  graph.outputs = {{"y", ops::convolution(x, weights, ops::Window(2, {3, 2, 1, 1, 1}), 1).id(), {}}};
  CompileOptions options;
  options.configuration = target::configure({.target = std::string("llvm -mcpu=") + wanted.cpu});
  options.dump_formats = {"asm"};
  Progress progress;

  int most = 0;
  for (const auto& loop : innermost_loops(build(graph, options, progress).dumps.at("asm"))) {
    const auto uses = [&](const std::string& line) {
      return line.find(wanted.instruction) != std::string::npos &&
             line.find(wanted.registers) != std::string::npos;
    };
    const auto count = static_cast<int>(std::ranges::count_if(loop, uses));
    if (count > 0) {
      EXPECT_THAT(loop, testing::Each(testing::Not(testing::ContainsRegex("mm.*%rsp|%rsp.*mm"))));
    }
    most = std::max(most, count);
  }
  EXPECT_GE(most, wanted.least_count);
}

INSTANTIATE_TEST_SUITE_P(, InnerLoop,
                         testing::Values(Case{"Avx512", "znver4", DType::F32, "vfmadd", "zmm", 24},
                                         Case{"Avx2", "haswell", DType::F32, "vfmadd", "ymm", 12},
                                         Case{"Sse2", "x86-64", DType::F32, "mulps", "xmm", 8},
                                         Case{"Avx512Vnni", "znver4", DType::I8, "vpdpbusd", "zmm", 24},
                                         Case{"AvxVnni", "alderlake", DType::I8, "vpdpbusd", "ymm", 12},
                                         Case{"Avx2Integers", "haswell", DType::I8, "vpmaddwd", "ymm", 8}),
                         [](const auto& wanted) { return wanted.param.name; });

}  // namespace
}  // namespace ingot::driver

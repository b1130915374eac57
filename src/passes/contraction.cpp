#include "passes/contraction.h"

#include <algorithm>
#include <array>

#include "ir/rewrite.h"

namespace ingot::passes {
namespace {

using namespace ir;

/// The instructions that sum several products into a 32-bit lane, best first.
struct DotInstruction {
  std::string_view architecture;
  std::string_view feature;
  int vector_bits;
  DType term;
  DType weight;
  int depth;
  int spare_registers;
};

constexpr std::array<DotInstruction, 8> kDotInstructions = {{
    {"x86_64", "avx512bf16", 512, DType::BF16, DType::BF16, 2, 1},
    {"x86_64", "avx512vnni", 512, DType::U8, DType::I8, 4, 1},
    {"x86_64", "avxvnni", 256, DType::U8, DType::I8, 4, 1},
    {"x86_64", "avx512bw", 512, DType::I16, DType::I16, 2, 2},  // vpmaddubsw would saturate
    {"x86_64", "avx2", 256, DType::I16, DType::I16, 2, 2},
    {"x86_64", "", 128, DType::I16, DType::I16, 2, 2},
    {"aarch64", "dotprod", 128, DType::I8, DType::I8, 4, 2},
    {"aarch64", "", 128, DType::I8, DType::I8, 2, 8},  // smull and sadalp, with products in flight
}};

/// Vector loads and multiply-adds that a core starts in a cycle, and the latency of a multiply-add.
constexpr double kLoadsPerCycle = 2;
constexpr double kMacsPerCycle = 2;
constexpr double kMacLatency = 4;

double step_cycles(int64_t rows, int64_t vectors) {
  if (rows == 0 || vectors == 0) return 0;
  const auto loads = static_cast<double>(rows + vectors);
  const double bound =
      std::max({static_cast<double>(rows * vectors) / kMacsPerCycle, loads / kLoadsPerCycle, kMacLatency});
  // Loads and the loop are never quite hidden, least of all the weights, which stream from L2.
  return bound + 0.12 * static_cast<double>(vectors) + 0.07 * static_cast<double>(rows) + 0.1;
}

template <class Accept>
MacUnit find_unit(const Node& node, const target::Target& target, Accept accept) {
  const int lanes = lanes_of(target, node.accumulator_type);
  for (const DotInstruction& dot : kDotInstructions) {
    const bool sums_alike = is_float(dot.term) ? node.accumulator_type == DType::F32 && target.mixes_precision
                                               : node.accumulator_type == DType::I32;
    if (sums_alike && dot.vector_bits == target.vector_bits && target.triple.starts_with(dot.architecture) &&
        (dot.feature.empty() || target.has(dot.feature)) && accept(dot)) {
      return {dot.term, dot.weight, lanes, dot.depth, dot.spare_registers};
    }
  }
  const bool fused = is_float(node.accumulator_type) && target.has_fma();
  return {node.term.dtype(), node.weight.dtype(), lanes, 1, target.is_c ? 0 : fused ? 1 : 2};
}

}  // namespace

std::optional<AxisRoles> axis_roles(const Node& node) {
  const Indices axes = node.axes();
  if (node.kind != NodeKind::Contract || axes.empty() || axes.back().is_const() ||
      !contains(node.weight, axes.back()) || contains(node.term, axes.back())) {
    return {};
  }
  AxisRoles roles;
  for (size_t axis = 0; axis + 1 < axes.size(); ++axis) {
    (!axes[axis].is_const() && contains(node.weight, axes[axis]) ? roles.batches : roles.rows)
        .push_back(axis);
  }
  return roles;
}

Shape extents_of(const Node& node, const std::vector<size_t>& axes) {
  Shape extents;
  for (const size_t axis : axes) extents.push_back(node.shape[axis]);
  return extents;
}

int lanes_of(const target::Target& target, DType dtype) {
  const bool is_in_helium =
      size_of(dtype) <= 4 && !is_half(dtype) && (!is_float(dtype) || target.has("mve.fp"));
  if (target.is_c && !is_in_helium) return 1;
  return std::max(target.vector_bits / 8 / size_of(dtype), 1);
}

MacUnit choose_mac_unit(const Node& node, const target::Target& target, bool constant_weight) {
  const auto holds = [](DType wide, DType narrow) {
    return is_float(wide) ? wide == narrow : range_of(wide).contains(range_of(narrow));
  };
  return find_unit(node, target, [&](const DotInstruction& dot) {
    // An 8-bit term changes its signedness by moving 128, which the weights' sums make up for.
    const bool shifts = size_of(dot.term) == 1 && size_of(node.term.dtype()) == 1 && constant_weight;
    return (shifts || holds(dot.term, node.term.dtype())) && holds(dot.weight, node.weight.dtype());
  });
}

MacUnit mac_unit_of(const Node& node, const target::Target& target) {
  return find_unit(node, target, [&](const DotInstruction& dot) {
    return dot.term == node.term.dtype() && dot.weight == node.weight.dtype();
  });
}

int64_t overlap_of_last_step(const Expr& run, const MacUnit& unit) {
  if (is_float(unit.term)) return 0;  // a weight of zero would not silence an infinity
  const int64_t length = run.as_int().value_or(0);
  return length > unit.depth ? (unit.depth - length % unit.depth) % unit.depth : 0;
}

RegisterTile choose_tile(int64_t rows, int64_t channels, bool evenly_spaced, const MacUnit& unit,
                         const target::Target& target) {
  if (unit.lanes == 1) {
    const int64_t side = unit.term == DType::F32 && target.has("fp") ? 4 : 2;  // an FPU has 32 registers
    const int64_t height = std::min(rows, side);
    return {height, std::min({channels, side * side / height, 2 * side}),
            static_cast<double>(rows * channels)};
  }
  constexpr int64_t kMostVectors = 8;
  // Each pointer takes a register, and so does each term on Helium.
  const int64_t most_rows = std::min<int64_t>(rows, target.is_c ? 4 : evenly_spaced ? 14 : 8);
  const int64_t all_vectors = (channels + unit.lanes - 1) / unit.lanes;
  RegisterTile best{1, 1, std::numeric_limits<double>::infinity()};
  for (int64_t vectors = 1; vectors <= std::min(all_vectors, kMostVectors); ++vectors) {
    for (int64_t height = 1; height <= most_rows; ++height) {
      if ((height + 1) * vectors + unit.spare_registers > target.vector_registers) break;
      const auto panel = [&](int64_t width) {
        const int64_t whole_tiles = rows / height;
        return static_cast<double>(whole_tiles) * step_cycles(height, width) +
               step_cycles(rows % height, width);
      };
      const int64_t whole_panels = all_vectors / vectors;
      double cycles = static_cast<double>(whole_panels) * panel(vectors) + panel(all_vectors % vectors);
      // A ragged edge is more code to compile and, for channels, padding in the weights.
      cycles *= (rows % height == 0 ? 1 : 1.002) * (all_vectors % vectors == 0 ? 1 : 1.02);
      if (cycles < best.cycles) best = {height, vectors, cycles};
    }
  }
  return best;
}

}  // namespace ingot::passes

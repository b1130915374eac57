// Plans come with estimates, which choose those that are worth building. Only a built one is held to a limit.
#include "driver/ram.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "passes/bands/plans.h"
#include "support/error.h"

namespace ingot::driver {
namespace {

namespace bands = passes::bands;
using target::Goal;

/// The balanced goal pays one per cent of time for so many per cent of RAM, and no more than so much in all.
constexpr double kRamForTime = 11;
constexpr double kMostBalancedSlowdown = 0.06;
/// Placement leaves gaps, so the least estimate need not be the least plan. So many are built.
constexpr size_t kSmallestPlans = 4;
/// Estimates that differ by less than this factor count as equal.
constexpr double kEstimateError = 1.01;

constexpr int64_t kNoLimit = std::numeric_limits<int64_t>::max();

struct Candidate {
  ir::Graph graph;
  executor::HostProgram host;
};

/// As QEMU counts them on Cortex-M cores.
bands::Times times_on(const target::Target& target) {
  if (target.vector_bits > 0) return {.product = 0.13, .term = 0.9, .operation = 0.1, .copied_byte = 0.2};
  if (target.has("dsp")) return {.product = 0.8, .term = 2, .operation = 0.4, .copied_byte = 0.7};
  return {.product = 2, .term = 2.3, .operation = 0.5, .copied_byte = target.has("unaligned") ? 0.7 : 3};
}

class Chooser {
 public:
  Chooser(const ir::Graph& graph, const target::Target& target, const memory::Memories& memories,
          const memory::Pins& pins)
      : graph_(graph), target_(target), memories_(memories), pins_(pins) {
    memory::Memories unlimited = memories;
    for (memory::Pool& pool : unlimited.workspace) pool.limit.reset();
    const executor::HostProgram whole = executor::build_aot(graph, target, unlimited, pins);
    for (size_t number = 0; const executor::Step& step : whole.steps) {
      const ir::TensorId id = whole.storage.steps[number++];
      macs_[id] = step.macs;
      if (memories.holds_scratch) setting_.scratch_bytes[id] = step.scratch_bytes;
    }
    for (const auto& [id, pool] : pins) setting_.pinned.insert(id);
    setting_.holds_ports = memories.holds_ports;
    setting_.alignment = memories.workspace_alignment;
    setting_.times = times_on(target);

    other_bytes_ = stack_allowance(target_) + whole.plan.state_bytes;
    for (const memory::Buffer& buffer : whole.storage.buffers) {
      const bool is_port = buffer.space == memory::Space::Input || buffer.space == memory::Space::Output;
      if (is_port && !memories.holds_ports) other_bytes_ += buffer.bytes.bounds().max;
    }
  }

  Candidate choose(std::optional<int64_t> ram_limit, bool may_band) {
    std::vector<bands::Plan> plans = bands::find_plans(graph_, setting_);
    if (!may_band) plans.resize(1);
    const std::vector<const bands::Plan*> smallest = smallest_of(plans);
    const int64_t most_workspace = ram_limit ? *ram_limit - other_bytes_ : kNoLimit;
    if (ram_limit || target_.goal != Goal::Ram) {
      int64_t worth_trying = std::min(most_workspace, pool_limit());
      for (const bands::Plan& plan : std::span(plans).subspan(ram_limit ? 0 : preferred(plans))) {
        if (static_cast<double>(plan.bytes) / kEstimateError > static_cast<double>(worth_trying)) continue;
        std::optional<Candidate> candidate = build(plan);
        if (candidate && workspace_of(*candidate) <= most_workspace) return std::move(*candidate);
        worth_trying = static_cast<int64_t>(static_cast<double>(plan.bytes) / std::pow(kEstimateError, 2));
      }
    }
    std::optional<Candidate> least;
    for (const bands::Plan* plan : smallest) {
      std::optional<Candidate> candidate = build(*plan);
      if (candidate && (!least || workspace_of(*candidate) < workspace_of(*least)))
        least = std::move(candidate);
    }
    if (!least) refuse("{}", pool_refusal_);
    if (workspace_of(*least) > most_workspace) {
      refuse(
          "the model needs {} bytes of RAM, and --ram-limit is {}: {} of workspace, {} of inputs, outputs "
          "and "
          "state, and {} for the stack",
          workspace_of(*least) + other_bytes_, most_workspace + other_bytes_, workspace_of(*least),
          other_bytes_ - stack_allowance(target_), stack_allowance(target_));
    }
    return std::move(*least);
  }

 private:
  static int64_t workspace_of(const Candidate& candidate) { return candidate.host.plan.workspace_bytes; }

  /// The fastest first.
  static std::vector<const bands::Plan*> smallest_of(const std::vector<bands::Plan>& plans) {
    std::vector<const bands::Plan*> smallest;
    for (size_t k = plans.size() - std::min(plans.size(), kSmallestPlans); k < plans.size(); ++k)
      smallest.push_back(&plans[k]);
    return smallest;
  }

  int64_t pool_limit() const {
    double sum = 0;
    for (const memory::Pool& pool : memories_.workspace)
      sum += static_cast<double>(pool.limit.value_or(kNoLimit));
    return sum < static_cast<double>(kNoLimit) ? static_cast<int64_t>(sum) : kNoLimit;
  }

  size_t preferred(const std::vector<bands::Plan>& plans) const {
    if (target_.goal != Goal::Balanced) return 0;
    const auto price = [&](const bands::Plan& plan) {
      return std::pair(
          plan.slowdown > kMostBalancedSlowdown,
          std::log(static_cast<double>(plan.bytes + other_bytes_)) + kRamForTime * plan.slowdown);
    };
    return std::ranges::min_element(plans, {}, price) - plans.begin();
  }

  /// Nothing if it does not fit the pools.
  std::optional<Candidate> build(const bands::Plan& plan) {
    Candidate candidate{graph_, {}};
    const bands::Origins origins = bands::apply_plan(candidate.graph, plan, setting_);
    try {
      candidate.host = executor::build_aot(candidate.graph, target_, memories_, pins_);
    } catch (const UserError& error) {
      pool_refusal_ = error.what();
      return {};
    }
    for (size_t number = 0; executor::Step & step : candidate.host.steps) {
      const auto origin = origins.find(candidate.host.storage.steps[number++]);
      if (origin == origins.end()) continue;
      step.macs = macs_.at(origin->second.layer);
      step.calls = origin->second.calls;
    }
    return candidate;
  }

  const ir::Graph& graph_;
  const target::Target& target_;
  const memory::Memories& memories_;
  const memory::Pins& pins_;
  bands::Setting setting_;
  std::map<ir::TensorId, int64_t> macs_;
  int64_t other_bytes_ = 0;  ///< all the RAM but the workspace
  std::string pool_refusal_;
};

}  // namespace

executor::HostProgram build_within_ram(ir::Graph& graph, const target::Target& target,
                                       const memory::Memories& memories, const memory::Pins& pins,
                                       const CompileOptions& options) {
  Candidate chosen = Chooser(graph, target, memories, pins)
                         .choose(options.configuration.ram_limit, !options.disabled_passes.contains("bands"));
  graph = std::move(chosen.graph);
  return std::move(chosen.host);
}

}  // namespace ingot::driver

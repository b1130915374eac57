#include "ops/trees.h"

#include <algorithm>

#include "ir/kernel_builder.h"
#include "ops/scalar.h"

namespace ingot::ops {
namespace {

constexpr int64_t kFields = sizeof(Forest::Node) / sizeof(int32_t);

/// Every walk must stay within the lists, and end at a leaf.
void require_sound(const Tensor& features, const Forest& forest) {
  const auto count = std::ssize(forest.nodes);
  require_shape(forest.thresholds, {count}, "the list of thresholds");
  int64_t last_feature = 0;
  std::vector<int> parents(count);
  for (const Forest::Node& node : forest.nodes) {
    if (node.feature < 0) refuse("a node tests feature {}", node.feature);
    last_feature = std::max<int64_t>(last_feature, node.feature);
    for (const int32_t child : {node.yes, node.no}) {
      if (child >= count || ~child >= forest.leaf_count) refuse("a node has a child that does not exist");
      if (child >= 0) ++parents[child];
    }
  }
  require(features.graph(), last_feature < features.dim(1), "a node tests a feature that the input lacks");
  if (std::ranges::any_of(forest.roots, [&](int32_t root) { return root < 0 || root >= count; }))
    refuse("a tree has a root that does not exist");
  std::vector<int32_t> ordered;
  for (int32_t node = 0; node < count; ++node) {
    if (parents[node] == 0) ordered.push_back(node);
  }
  for (size_t done = 0; done < ordered.size(); ++done) {
    for (const int32_t child : {forest.nodes[ordered[done]].yes, forest.nodes[ordered[done]].no}) {
      if (child >= 0 && --parents[child] == 0) ordered.push_back(child);
    }
  }
  if (std::ssize(ordered) != count) refuse("a tree has a cycle");
}

}  // namespace

Tensor find_leaves(const Tensor& features, const Forest& forest) {
  require_rank(features, 2, "the input");
  require_same_type({features, forest.thresholds, forest.members.defined() ? forest.members : features});
  require_sound(features, forest);
  ir::Graph& graph = features.graph();
  const Tensor roots = graph.constant(DType::I32, {forest.roots.size()}, Bytes::own(forest.roots));
  const Tensor nodes = graph.constant(DType::I32, {forest.nodes.size(), kFields}, Bytes::own(forest.nodes));
  const auto index = [](const Expr& x) { return ir::cast(DType::Index, x); };
  ir::KernelBuilder kernel(graph, DType::I32, {features.dim(0), roots.dim(0)});
  kernel.for_each_row([&](const Expr& row) {
    kernel.range("tree", 0, roots.dim(0), [&](const Expr& tree) {
      const Expr at = kernel.mutable_variable("at", roots({tree}));
      const auto field = [&](size_t offset) { return nodes({index(at), offset / sizeof(int32_t)}); };
      kernel.repeat_while(at >= 0, nodes.dim(0), [&] {
        const Expr x = kernel.let("x", features({row, index(field(offsetof(Forest::Node, feature)))}));
        const Expr limit = forest.thresholds({index(at)});
        const Expr order =
            select(x < limit, Forest::kBelow, select(x > limit, Forest::kAbove, Forest::kEqual));
        const Expr outcome = kernel.mutable_variable(
            "outcome", ir::cast(DType::I32, select(is_nan(x), Forest::kMissing, order)));
        if (forest.members.defined()) {
          kernel.range("k", 0, index(field(offsetof(Forest::Node, member_count))), [&](const Expr& k) {
            const Expr member = forest.members({index(field(offsetof(Forest::Node, first_member))) + k});
            kernel.assign(outcome, select(equal(x, member), Forest::kMember, outcome));
          });
        }
        const Expr is_accepted = not_equal(outcome & field(offsetof(Forest::Node, accepted)), 0);
        kernel.assign(
            at, select(is_accepted, field(offsetof(Forest::Node, yes)), field(offsetof(Forest::Node, no))));
      });
      kernel.store(kernel.output(), {row, tree}, ~at);
    });
  });
  return kernel.build("trees");
}

}  // namespace ingot::ops

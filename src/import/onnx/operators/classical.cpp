// Classical machine learning, on numbers: n-grams, and part of the domain ai.onnx.ml.
#include <algorithm>
#include <cmath>

#include "import/onnx/operators.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/normalization.h"
#include "ops/scatter.h"
#include "ops/trees.h"

namespace ingot::import::onnx {
namespace {

using ir::Op;
using ops::Forest;

Tensor list_of(Node& node, const Integers& values) {
  return node.graph().constant(DType::I64, {values.size()}, Bytes::own(values));
}

/// How often each of some n-grams occurs in each row, with up to `skips` items between its own.
Tensor count_grams(const Tensor& rows, const Tensor& grams, int64_t skips) {
  const int64_t length = grams.dim(1).attribute();
  const Shape steps = {length == 1 ? 1 : min(skips + 1, rows.dim(1)), rows.dim(1)};
  return rows.graph().reduce(
      {rows.dim(0), grams.dim(0)}, Op::Add, steps, [&](const Indices& i, const Indices& r) {
        const auto place = [&](int64_t k) { return r[1] + (r[0] + 1) * k; };
        Expr matches = place(length - 1) < rows.dim(1);
        for (int64_t k = 0; k < length; ++k)
          matches = matches & equal(rows({i[0], min(place(k), rows.dim(1) - 1)}), grams({i[1], k}));
        return ir::cast(DType::F32, matches);
      });
}

Tensor tf_idf(Node& node) {
  constexpr int64_t kLongestGram = 64;
  const Tensor x = ops::cast(DType::I64, node.whole(0));
  if (x.rank() != 1) ops::require_rank(x, 2, "the input");
  const Tensor rows = ops::as_rows(x, x.rank() - 1);
  const Tensor pool = list_of(node, node.wide_integers("pool_int64s"));
  const Integers places = node.integers("ngram_indexes");
  Integers starts = node.integers("ngram_counts");
  starts.push_back(pool.dim(0).attribute());
  if (places.empty() || starts.size() < 2 || std::ssize(starts) > kLongestGram)
    refuse("it has no n-grams, or too long ones");
  std::vector<Tensor> counts;
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    const Tensor grams = ops::reshape(ops::slice(pool, 0, starts[length - 1], starts[length]), {-1, length});
    const bool is_wanted =
        length >= node.integer("min_gram_length") && length <= node.integer("max_gram_length");
    counts.push_back(count_grams(is_wanted ? rows : ops::slice(rows, 1, 0, 0), grams,
                                 std::max<int64_t>(node.integer("max_skip_count"), 0)));
  }
  const Shape shape = {std::ranges::max(places) + 1, rows.dim(0)};
  ops::require_valid(shape);
  const Tensor zeros =
      node.graph().compute(shape, [](const Indices&) { return ir::int_const(DType::F32, 0); });
  const Tensor totals =
      ops::scatter_nd(zeros, ops::unsqueeze(list_of(node, places), {1}),
                      ops::transpose(ops::concat(counts, 1), {1, 0}), std::plus(), node.known());
  const auto [is_capped, is_weighted] = node.choice<std::pair<bool, bool>>(
      "mode", {{"TF", {false, false}}, {"IDF", {true, true}}, {"TFIDF", {false, true}}});
  Tensor result = ops::from_rows(ops::transpose(totals, {1, 0}), x.shape(), x.rank() - 1);
  if (is_capped) result = ops::map(result, [](const Expr& count) { return min(count, 1); });
  node.ignore("weights");
  if (!is_weighted || !node.has("weights")) return result;
  const std::vector<float> weights = node.reals("weights");
  return ops::scale_and_shift(result,
                              node.graph().constant(DType::F32, {weights.size()}, Bytes::own(weights)), {});
}

Tensor binarizer(Node& node) {
  const double threshold = node.real_attribute("threshold", 0);
  return ops::map(node.number(0), [&](const Expr& x) {
    return ir::cast(x.dtype(), (is_float(x.dtype()) ? x : ir::cast(DType::F64, x)) > threshold);
  });
}

Tensor array_feature_extractor(Node& node) {
  ops::require_min_rank(node.input(0), 1, "the input");
  const Tensor x = node.input(0).rank() == 1 ? ops::unsqueeze(node.input(0), {0}) : node.input(0);
  return ops::gather(x, ops::reshape(node.input(1), {-1}), x.rank() - 1, node.known());
}

Forest forest_of(Node& node) {
  constexpr std::array kAccepted = {Forest::kBelow | Forest::kEqual,
                                    Forest::kBelow,
                                    Forest::kAbove | Forest::kEqual,
                                    Forest::kAbove,
                                    Forest::kEqual,
                                    Forest::kBelow | Forest::kAbove | Forest::kMissing,
                                    Forest::kMember};
  const Integers roots = node.integers("tree_roots");
  const Integers features = node.integers("nodes_featureids");
  const auto column = [&](const std::string& name, const std::optional<Integers>& fallback = {}) {
    Integers values = node.integers(name, fallback);
    if (values.size() != features.size()) refuse("the attribute '{}' needs a value for each node", name);
    return values;
  };
  const auto children = [&](const std::string& side) {
    Integers ids = column("nodes_" + side + "nodeids");
    const Integers are_leaves = column("nodes_" + side + "leafs");
    for (size_t k = 0; k < ids.size(); ++k) ids[k] = are_leaves[k] != 0 ? ~ids[k] : ids[k];
    return ids;
  };
  const Integers yes = children("true");
  const Integers no = children("false");
  const Integers accepts_missing = column("nodes_missing_value_tracks_true", Integers(features.size(), 0));
  const Tensor modes = node.tensor("nodes_modes");
  ops::require_shape(modes, {features.size()}, "the list of modes");

  Forest forest{.roots = {roots.begin(), roots.end()},
                .thresholds = ops::widened(node.tensor("nodes_splits"))};
  const Tensor members = node.has("membership_values") ? node.tensor("membership_values") : Tensor();
  if (members.defined()) forest.members = ops::widened(ops::reshape(members, {-1}));
  // NaN ends each set of members.
  const auto is_member = [&](int64_t k) {
    return members.defined() && k < forest.members.dim(0).attribute() &&
           !std::isnan(ir::constant_element(members.node(), k).as_float().value_or(0));
  };
  for (int32_t k = 0, member = 0; k < std::ssize(features); ++k) {
    const auto mode = static_cast<size_t>(ir::constant_element(modes.node(), k).attribute());
    if (mode >= kAccepted.size()) refuse("node {} has an unknown mode", k);
    Forest::Node& added = forest.nodes.emplace_back(Forest::Node{
        static_cast<int32_t>(features[k]), kAccepted[mode] | (accepts_missing[k] != 0 ? Forest::kMissing : 0),
        static_cast<int32_t>(yes[k]), static_cast<int32_t>(no[k]), member});
    while (kAccepted[mode] == Forest::kMember && is_member(member++)) ++added.member_count;
  }
  return forest;
}

Tensor tree_ensemble(Node& node) {
  enum Aggregate : uint8_t { Average, Sum, Least, Greatest };
  node.ignore("nodes_hitrates");
  const Tensor x = node.real(0);
  const Tensor targets = list_of(node, node.integers("leaf_targetids"));
  const Tensor weights = ops::cast(x.dtype(), node.tensor("leaf_weights"));
  ops::require_shape(weights, targets.shape(), "the list of leaves' weights");
  Forest forest = forest_of(node);
  forest.leaf_count = targets.dim(0).attribute();
  const Tensor leaves = ops::find_leaves(x, forest);

  const int64_t aggregate = node.integer("aggregate_function", Sum);
  if (aggregate < Average || aggregate > Greatest)
    refuse("the attribute 'aggregate_function' is {}", aggregate);
  const Op reducer = std::array{Op::Add, Op::Add, Op::Min, Op::Max}[aggregate];
  const Expr nothing = ir::identity_of(reducer, x.dtype());
  const Shape shape = {x.dim(0), node.integer("n_targets")};
  ops::require_valid(shape);
  const Tensor totals =
      node.graph().reduce(shape, reducer, {leaves.dim(1)}, [&](const Indices& i, const Indices& r) {
        const Expr leaf = ops::clamped_index(leaves({i[0], r[0]}), targets.dim(0));
        return select(equal(targets({leaf}), ir::cast(DType::I64, i[1])), weights({leaf}), nothing);
      });
  const Tensor scores = ops::map(totals, [&](const Expr& total) {
    return aggregate == Average ? total / leaves.dim(1) : select(equal(total, nothing), 0, total);
  });
  switch (const int64_t transform = node.integer("post_transform", 0)) {
    case 0: return scores;
    case 1: return ops::softmax(scores, {1});
    case 2: return ops::map(scores, ir::sigmoid);
    default: ops::unsupported("the value {} of the attribute 'post_transform'", transform);
  }
}

}  // namespace

OperatorTable classical_operators() {
  return {
      {"TfIdfVectorizer", {tf_idf, "integers only"}},
      {"ai.onnx.ml.ArrayFeatureExtractor", array_feature_extractor},
      {"ai.onnx.ml.Binarizer", binarizer},
      {"ai.onnx.ml.TreeEnsemble", {tree_ensemble, "no `SOFTMAX_ZERO` or `PROBIT`"}},
  };
}

}  // namespace ingot::import::onnx

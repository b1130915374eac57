#include "import/onnx/operators.h"
#include "ops/attention.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/normalization.h"

namespace ingot::import::onnx {
namespace {

/// An input as [batch, heads, sequence, features].
Tensor by_heads(Node& node, int position, const std::string& head_count) {
  const Tensor x = node.real(position);
  if (x.rank() != 4) return ops::split_heads(x, node.integer(head_count));
  node.ignore(head_count);
  return x;
}

Tensor after_cache(Node& node, int position, const Tensor& x) {
  if (!node.has_input(position)) return x;
  ops::require_rank(node.input(position), 4, "the cache");
  return ops::concat({node.real(position), x}, 2);
}

/// Applies the mask in input 3. One that is too short hides the last keys.
Tensor apply_mask(Node& node, const Tensor& scores) {
  if (!node.has_input(3)) return scores;
  Tensor mask = node.operand(3);
  ops::require_min_rank(mask, 1, "the mask");
  if (mask.dim(-1) != scores.dim(-1) && !(mask.dim(-1).is(1) && node.opset() < 24)) {
    const Shape none(mask.rank(), 0);
    const Expr missing = max(scores.dim(-1) - mask.dim(-1), 0);
    mask = ops::pad(mask, none, ops::replaced(none, mask.rank() - 1, missing), ops::PadMode::Constant,
                    ir::lowest(mask.dtype()));
  }
  return ops::map(scores, ops::broadcast_to(mask, scores.shape()), [](const Expr& score, const Expr& entry) {
    return entry.dtype() == DType::Bool ? select(entry, score, ir::lowest(score.type()))
                                        : score + ir::cast(score.dtype(), entry);
  });
}

/// Hides the keys that are in a query's future, outside its window, or past the lengths in input 6.
Tensor apply_positions(Node& node, const Tensor& scores, const Expr& cached) {
  const int64_t left = node.integer("left_window_size", -1);
  const int64_t window_right = node.integer("right_window_size", -1);
  if (left < -1 || window_right < -1) refuse("a window size is below -1");
  const int64_t right = node.flag("is_causal") ? 0 : window_right;
  const Tensor lengths = node.has_input(6) ? node.whole(6) : Tensor();
  if (left < 0 && right < 0 && !lengths.defined()) return scores;
  if (lengths.defined()) ops::require_shape(lengths, {scores.dim(0)}, "the list of lengths");
  return node.graph().compute(scores.shape(), [&](const Indices& i) {
    const Expr length =
        lengths.defined() ? clamp(ir::cast(DType::Index, lengths({i[0]})), 0, scores.dim(3)) : scores.dim(3);
    const Expr ahead = i[3] - i[2] - (lengths.defined() ? length - scores.dim(2) : cached);
    Expr is_seen = i[3] < length;
    if (left >= 0) is_seen = is_seen & (ahead >= -left);
    if (right >= 0) is_seen = is_seen & (ahead <= right);
    return select(is_seen, scores(i), ir::lowest(scores.dtype()));
  });
}

Tensor scaled_scores(Node& node, const Tensor& queries, const Tensor& keys) {
  const DType dtype = queries.dtype();
  const Expr scale =
      node.has("scale") ? node.real_attribute("scale") : 1 / sqrt(ir::cast(dtype, queries.dim(3)));
  const Tensor products =
      ops::matmul(queries, ops::transpose(ops::repeat_heads(keys, queries.dim(1)), {0, 1, 3, 2}));
  return ops::map(products, [&](const Expr& x) { return x * scale; });
}

Outputs attention(Node& node) {
  node.ignore("softmax_precision");  // it is float32 at least
  if (node.has_input(4) != node.has_input(5)) refuse("it has a cache of only one of keys and values");
  if (node.has_input(4) && node.has_input(6)) refuse("it has both a cache and a list of lengths");
  const Tensor queries = by_heads(node, 0, "q_num_heads");
  const Tensor new_keys = by_heads(node, 1, "kv_num_heads");
  const Tensor keys = after_cache(node, 4, new_keys);
  const Tensor values = after_cache(node, 5, by_heads(node, 2, "kv_num_heads"));

  const Tensor scores = scaled_scores(node, queries, keys);
  const double cap = node.real_attribute("softcap", 0);
  const Tensor capped =
      cap > 0 ? ops::map(scores, [&](const Expr& x) { return tanh(x / cap) * cap; }) : scores;
  const Tensor masked = apply_positions(node, apply_mask(node, capped), keys.dim(2) - new_keys.dim(2));
  const Tensor shares = ops::masked_softmax(masked, {3});
  const Tensor result = ops::matmul(shares, ops::repeat_heads(values, queries.dim(1)));

  const std::vector<Tensor> stages = {scores, capped, masked, shares};
  const int64_t stage = node.integer("qk_matmul_output_mode", 0);
  if (stage < 0 || stage >= std::ssize(stages)) refuse("the attribute 'qk_matmul_output_mode' is {}", stage);
  return {node.input(0).rank() == 4 ? result : ops::merge_heads(result), keys, values, stages[stage]};
}

/// What the subgraph in an attribute, if there is one, makes of `x`.
Tensor modified(Node& node, const std::string& name, const Tensor& x) {
  if (!node.has(name)) return x;
  const DType precision = node.has("softmax_precision") ? node.dtype("softmax_precision") : x.dtype();
  const Outputs outputs = node.call(node.body(name), {ops::cast(precision, x)});
  if (outputs.size() != 1) refuse("the subgraph '{}' has {} outputs, but needs 1", name, outputs.size());
  return ops::broadcast_to(ops::cast(x.dtype(), outputs[0]), x.shape());
}

Tensor flex_attention(Node& node) {
  node.ignore("softmax_precision");
  for (const int position : {0, 1, 2})
    ops::require_rank(node.input(position), 4, fmt::format("input {}", position));
  const Tensor queries = node.real(0);
  const Tensor shares =
      ops::softmax(modified(node, "score_mod", scaled_scores(node, queries, node.real(1))), {3});
  return ops::matmul(modified(node, "prob_mod", shares), ops::repeat_heads(node.real(2), queries.dim(1)));
}

Tensor rotary_embedding(Node& node) {
  const Tensor x = by_heads(node, 0, "num_heads");
  const int64_t rotated = node.integer("rotary_embedding_dim", 0);
  const auto angles = [&](int position) {
    Tensor table = node.real(position);
    ops::require_rank(table, node.has_input(3) ? 2 : 3, "a table of angles");
    ops::require(node.graph(), equal(2 * table.dim(-1), rotated == 0 ? x.dim(3) : rotated),
                 "a table of angles needs one entry for each pair of rotated features");
    return node.has_input(3) ? ops::gather(table, node.input(3), 0, node.known()) : table;
  };
  const Tensor cosines = angles(1);
  const Tensor result = ops::rotate_pairs(x, cosines, angles(2), node.flag("interleaved"));
  return node.input(0).rank() == 4 ? result : ops::merge_heads(result);
}

}  // namespace

OperatorTable transformer_operators() {
  return {{"Attention", attention},
          {"RotaryEmbedding", rotary_embedding},
          {"ai.onnx.preview.FlexAttention", flex_attention}};
}

}  // namespace ingot::import::onnx

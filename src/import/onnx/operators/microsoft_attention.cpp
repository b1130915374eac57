// ONNX Runtime's attention operators, on tensors of [batch, heads, sequence, features].
#include "import/onnx/operators.h"
#include "import/onnx/quantized.h"
#include "ops/attention.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/movement.h"
#include "ops/normalization.h"

namespace ingot::import::onnx {
namespace {

struct Heads {
  Tensor queries;
  Tensor keys;
  Tensor values;
};

Expr to_int32(const Expr& x) { return ir::cast(DType::I32, x); }

void require_unset(Node& node, const std::string& name) {
  if (node.integer(name, 0) > 0) ops::unsupported("the attribute '{}'", name);
}

Tensor scores_of(Node& node, const Heads& heads) {
  const Tensor& queries = heads.queries;
  const double given = node.real_attribute("scale", 0);
  const Expr scale = given != 0 ? given : 1 / sqrt(ir::cast(queries.dtype(), queries.dim(3)));
  const Tensor keys = ops::transpose(ops::repeat_heads(heads.keys, queries.dim(1)), {0, 1, 3, 2});
  return ops::map(ops::matmul(queries, keys), [&](const Expr& x) { return x * scale; });
}

Tensor add_attention_bias(Node& node, const Tensor& scores, int position) {
  if (!node.has_input(position)) return scores;
  ops::require_same_type({scores, node.real(position)});
  return ops::map(scores, ops::broadcast_to(node.real(position), scores.shape()), std::plus());
}

Tensor hide_unless(const Tensor& scores, const ir::ElementFunction& is_seen) {
  return scores.graph().compute(scores.shape(), [&](const Indices& i) {
    return select(is_seen(i), scores(i), ir::lowest(scores.dtype()));
  });
}

Tensor weigh_values(const Tensor& scores, const Heads& heads) {
  return ops::merge_heads(
      ops::matmul(ops::softmax(scores, {3}), ops::repeat_heads(heads.values, scores.dim(1))));
}

/// Whether each key is attended to, from a mask of keys, one of queries and keys, or a list of where each
/// row's keys end, which a list of where they begin may follow.
Tensor visible_keys(const Tensor& mask, const Shape& scores) {
  const Expr& batch = scores[0];
  if (mask.rank() == 2 || mask.rank() == 3) {
    return ops::map(ops::unsqueeze(mask, ops::axis_range(1, 5 - mask.rank())),
                    [](const Expr& x) { return x > 0; });
  }
  if (mask.rank() != 1) ops::unsupported("a mask of shape {}", ir::to_string(mask.shape()));
  ops::require(mask.graph(), equal(mask.dim(0), batch) | equal(mask.dim(0), 2 * batch),
               "the mask needs one or two positions for each row");
  return mask.graph().compute({batch, 1, 1, scores[3]}, [&](const Indices& i) {
    const Expr key = ir::cast(mask.dtype(), i[3]);
    return (key < mask({i[0]})) & (key >= mask.padded({batch + i[0]}, ir::int_const(mask.dtype(), 0)));
  });
}

/// The part that Attention and MultiHeadAttention share. The keys end with `new_keys` that were not cached.
Tensor attend(Node& node, const Heads& heads, const Expr& new_keys, int mask, int bias) {
  Tensor scores = add_attention_bias(node, scores_of(node, heads), bias);
  const double penalty = node.real_attribute("mask_filter_value", -10000);
  if (node.has_input(mask)) {
    const Tensor penalties = ops::map(
        visible_keys(node.whole(mask), scores.shape()),
        [&](const Expr& is_seen) { return select(is_seen, ir::int_const(scores.dtype(), 0), penalty); });
    scores = ops::map(scores, ops::broadcast_to(penalties, scores.shape()), std::plus());
  }
  const Expr cached = heads.keys.dim(2) - new_keys;
  if (node.flag("unidirectional"))
    scores = hide_unless(scores, [&](const Indices& i) { return i[3] <= cached + i[2]; });
  return weigh_values(scores, heads);
}

Tensor append(const Tensor& cache, const Tensor& x) {
  ops::require_rank(cache, 4, "the cache");
  return ops::concat({cache, x}, 2);
}

struct Places {
  int mask;
  int past;
  int bias;
};

Outputs self_attention(Node& node, const Tensor& x, const Tensor& weights, const Places& places) {
  require_unset(node, "do_rotary");
  require_unset(node, "past_present_share_buffer");
  ops::require_rank(x, 3, "the input");
  ops::require_rank(weights, 2, "the weight tensor");
  const Shape widths = node.has("qkv_hidden_sizes") ? ir::to_shape(node.integers("qkv_hidden_sizes"))
                                                    : Shape(3, weights.dim(1) / 3);
  if (widths.size() != 3) refuse("the attribute 'qkv_hidden_sizes' needs 3 values");
  Tensor projected = ops::matmul(x, weights);
  if (node.has_input(2)) projected = ops::add_bias(projected, node.real(2));
  std::vector<Tensor> parts = ops::split(projected, 2, widths);
  for (Tensor& part : parts) part = ops::split_heads(part, node.integer("num_heads"));
  if (node.has_input(places.past)) {
    const Tensor past = node.real(places.past);
    ops::require_rank(past, 5, "the cache");
    ops::require(node.graph(), equal(past.dim(0), 2), "the cache needs keys and values along its first axis");
    for (const int k : {0, 1}) parts[k + 1] = append(ops::slice_at(past, 0, k), parts[k + 1]);
  }
  const Tensor result = attend(node, {parts[0], parts[1], parts[2]}, x.dim(1), places.mask, places.bias);
  if (node.output_count() < 2 || widths[1] != widths[2]) return result;
  return {result, ops::concat({ops::unsqueeze(parts[1], {0}), ops::unsqueeze(parts[2], {0})}, 0)};
}

Outputs attention(Node& node) {
  const Tensor x = node.real(0);
  return self_attention(node, x, node.real(1), {.mask = 3, .past = 4, .bias = 5});
}

Outputs quantized_attention(Node& node) {
  const Tensor x = dequantized_matrices(node, 0, 3, 6, -2);
  Outputs outputs = self_attention(node, x, dequantized_matrices(node, 1, 4, 7, -1),
                                   {.mask = 5, .past = 8, .bias = node.input_count()});
  for (Tensor& output : outputs) output = ops::cast(node.input(3).dtype(), output);
  return outputs;
}

/// Queries, keys and values may be packed as [batch, sequence, heads, parts, features], and keys and values
/// may already be split into heads, in which case they have had their bias.
Heads heads_of(Node& node) {
  const int64_t count = node.integer("num_heads");
  std::vector<Tensor> parts;
  for (int position = 0; parts.size() < 3; ++position) {
    const Tensor x = node.real(position);
    if (x.rank() != 5) parts.push_back(x);
    for (int64_t k = 0; x.rank() == 5 && k < ops::fixed(x.dim(3), "the number of packed parts"); ++k)
      parts.push_back(ops::reshape(ops::slice_at(x, 3, k), {x.dim(0), x.dim(1), x.dim(2) * x.dim(4)}));
  }
  if (parts.size() > 3) refuse("more than queries, keys and values are packed");
  ops::require_rank(parts[0], 3, "the tensor of queries");
  Expr start = 0;
  for (Tensor& part : parts) {
    if (part.rank() == 4) continue;
    ops::require_rank(part, 3, "an operand");
    if (node.has_input(3)) {
      ops::require_rank(node.input(3), 1, "the bias");
      part = ops::add_bias(part, ops::slice(node.real(3), 0, start, start + part.dim(2)));
    }
    start = start + part.dim(2);
    part = ops::split_heads(part, count);
  }
  return {parts[0], parts[1], parts[2]};
}

Outputs multi_head_attention(Node& node) {
  Heads heads = heads_of(node);
  const Expr new_keys = heads.keys.dim(2);
  if (node.has_input(6))
    heads = {heads.queries, append(node.real(6), heads.keys), append(node.real(7), heads.values)};
  return {attend(node, heads, new_keys, 4, 5), heads.keys, heads.values};
}

/// `positions` is [batch, sequence], and the next input after `cosines` holds the sines.
Tensor rotate(Node& node, const Tensor& x, const Tensor& positions, int cosines, bool interleaved) {
  const auto angles = [&](int table) {
    ops::require_rank(node.input(table), 2, "a table of angles");
    return ops::widened(ops::gather(node.input(table), positions, 0, node.known()));
  };
  const Tensor first = angles(cosines);
  return ops::rotate_pairs(x, first, angles(cosines + 1), interleaved);
}

/// [batch, length], counting on from each row's own start.
Tensor count_from(const Tensor& starts, const Expr& length) {
  return starts.graph().compute({starts.dim(0), length}, [&](const Indices& i) {
    return starts({i[0]}) + ir::cast(starts.dtype(), i[1]);
  });
}

Tensor rotary_embedding(Node& node) {
  require_unset(node, "is_packed_batching");
  if (node.real_attribute("scale", 1) != 1) ops::unsupported("the attribute 'scale'");
  const Tensor input = node.real(0);
  ops::require_min_rank(input, 3, "the input");
  ops::require_rank(node.input(2), 2, "a table of angles");
  const int64_t rotated = 2 * ops::fixed(node.input(2).dim(1), "the number of rotated features");
  const int64_t named = node.integer("rotary_embedding_dim", 0);
  if (rotated == 0 || (named != 0 && named != rotated))
    refuse("a table of angles needs one entry for each pair of rotated features");
  int64_t count = node.integer("num_heads", 0);
  if (count == 0 && input.rank() == 3) count = ops::fixed(input.dim(2), "the number of features") / rotated;
  const Tensor x = input.rank() == 4 ? input : ops::split_heads(input, count);
  Tensor positions = node.whole(1);
  if (positions.rank() < 2) positions = count_from(ops::reshape(positions, {1}), x.dim(2));
  const Tensor result = rotate(node, x, positions, 2, node.flag("interleaved"));
  return input.rank() == 4 ? result : ops::merge_heads(result);
}

Heads grouped_heads_of(Node& node) {
  const int64_t query_heads = node.integer("num_heads");
  const int64_t key_heads = node.integer("kv_num_heads");
  if (node.has_input(1)) {
    return {ops::split_heads(node.real(0), query_heads), ops::split_heads(node.real(1), key_heads),
            ops::split_heads(node.real(2), key_heads)};
  }
  const std::vector<Tensor> parts = ops::split(ops::split_heads(node.real(0), query_heads + 2 * key_heads), 1,
                                               {query_heads, key_heads, key_heads});
  return {parts[0], parts[1], parts[2]};
}

/// A cache of `length` places: for each row, as much of `past` as `cached` says, then `x`, then zeros.
Tensor insert_into_cache(const Tensor& past, const Tensor& x, const Tensor& cached, const Expr& length) {
  if (past.defined()) {
    ops::require_same_type({past, x});
    ops::require_shape(past, ops::replaced(x.shape(), 2, past.dim(2)), "the cache");
  }
  const Expr zero = ir::int_const(x.dtype(), 0);
  return x.graph().compute(ops::replaced(x.shape(), 2, length), [&](const Indices& i) {
    const Expr place = i[2] - ir::cast(DType::Index, cached({i[0]}));
    const Expr fresh = select(place < x.dim(2), x(ops::replaced(i, 2, clamp(place, 0, x.dim(2) - 1))), zero);
    return past.defined() ? select(place < 0, past.padded(i, zero), fresh) : fresh;
  });
}

Outputs group_query_attention(Node& node) {
  for (const char* name : {"smooth_softmax", "qk_output", "sliding_window_cache"}) require_unset(node, name);
  ir::Graph& graph = node.graph();
  Heads heads = grouped_heads_of(node);
  const Expr steps = heads.queries.dim(2);
  ops::require(graph, (steps > 0) & equal(heads.keys.dim(2), steps),
               "it needs a key for each query, and one at least");
  if (node.has_input(3)) ops::require_rank(node.input(3), 4, "the cache");
  const Expr capacity = node.has_input(3) ? node.input(3).dim(2) : Expr(0);
  node.scalar(6);
  const Expr total = node.dimensions(6).front();
  const Expr length = max(total, capacity);

  // A first prompt may be padded at its end. Any other rows end with the new keys.
  const Tensor last = ops::cast(DType::I32, ops::reshape(node.whole(5), {heads.queries.dim(0)}));
  const Tensor cached =
      ops::map(last, [&](const Expr& x) { return select(equal(total, steps), 0, x + 1 - to_int32(steps)); });
  ops::check_at_run_time(graph.reduce({}, ir::Op::And, last.shape(),
                                      [&](const Indices&, const Indices& r) {
                                        return (cached(r) >= 0) & (cached(r) <= to_int32(capacity)) &
                                               (last(r) >= 0) & (last(r) < to_int32(length));
                                      }),
                         "a sequence's length does not fit the cache");

  const bool interleaved = node.flag("rotary_interleaved");
  for (const int table : {7, 8, 9}) node.ignore_input(table);
  if (node.flag("do_rotary")) {
    const Tensor positions = node.has_input(9) ? node.whole(9) : count_from(cached, steps);
    for (Tensor* x : {&heads.queries, &heads.keys}) *x = rotate(node, *x, positions, 7, interleaved);
  }
  for (const auto& [x, past] : {std::pair(&heads.keys, 3), {&heads.values, 4}})
    *x = insert_into_cache(node.has_input(3) ? node.real(past) : Tensor(), *x, cached, length);

  Tensor scores = scores_of(node, heads);
  if (const double cap = node.real_attribute("softcap", 0); cap > 0)
    scores = ops::map(scores, [&](const Expr& x) { return tanh(x / cap) * cap; });
  const bool is_causal = node.flag("causal", true);
  const int64_t window = node.integer("local_window_size", -1);
  scores = hide_unless(add_attention_bias(node, scores, 10), [&](const Indices& i) {
    const Expr behind = cached({i[0]}) + to_int32(i[2] - i[3]);
    if (!is_causal) return to_int32(i[3]) <= last({i[0]});
    return window > 0 ? (behind >= 0) & (behind < window) : behind >= 0;
  });
  return {weigh_values(scores, heads), heads.keys, heads.values};
}

}  // namespace

OperatorTable microsoft_attention_operators() {
  return {
      {"com.microsoft.Attention", {attention, "no `do_rotary`, shared cache or 4-D mask"}},
      {"com.microsoft.QAttention", {quantized_attention, "as Attention"}},
      {"com.microsoft.MultiHeadAttention", {multi_head_attention, "no shared cache or `qk` output"}},
      {"com.microsoft.GroupQueryAttention",
       {group_query_attention, "no quantised or windowed cache, sinks, norms or `query_seqlens`"}},
      {"com.microsoft.RotaryEmbedding", {rotary_embedding, "no packed batches or `scale`"}},
  };
}

}  // namespace ingot::import::onnx

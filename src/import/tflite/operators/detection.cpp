// Choosing among boxes. Lists have a fixed length, and are padded with zeros.
#include "ops/detection.h"

#include "import/tflite/operators.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/reduction.h"
#include "ops/sorting.h"

namespace ingot::import::tflite {
namespace {

/// The slices of `x` that a list of numbers names, and zeros for -1.
Tensor pick(const Tensor& x, const Tensor& numbers) {
  return x.graph().compute(ops::replaced(x.shape(), 0, numbers.dim(0)), [&](const ir::Indices& i) {
    const Expr number = numbers({i[0]});
    return select(number >= 0, x(ops::replaced(i, 0, ops::clamped_index(number, x.dim(0)))), 0);
  });
}

/// [1]
Tensor count_of(const Tensor& numbers) {
  return ops::reduce(numbers, ir::Op::Add, {0},
                     [](const Expr& number) { return ir::cast(DType::I32, number >= 0); });
}

/// Of [count, 4] boxes and [classes, count] scores; the result is one list after another.
Tensor suppress(const Tensor& boxes, const Tensor& scores, const ops::Suppression& rule) {
  return ops::reshape(ops::suppress_overlaps(ops::unsqueeze(boxes, {0}), ops::unsqueeze(scores, {0}), rule),
                      {scores.dim(0) * rule.most});
}

/// The later version also gives the scores.
Outputs non_max_suppression(const Layer& layer) {
  const bool gives_scores = layer.input_count() > 5;
  if (gives_scores && !layer.scalar(5).is(0)) ops::unsupported("soft suppression");
  const Tensor& scores = layer.floats(1);
  layer.floats(3);
  layer.floats(4);
  const Tensor kept =
      suppress(layer.floats(), ops::unsqueeze(scores, {0}),
               {layer.dimension(2), [&](const Expr& score) { return score > layer.scalar(4); },
                [&](const Expr& overlap) { return overlap >= layer.scalar(3); }});
  const Tensor numbers = ops::map(kept, [](const Expr& number) { return max(number, 0); });
  const Tensor count = ops::reshape(count_of(kept), {});
  return gives_scores ? Outputs{numbers, pick(scores, kept), count} : Outputs{numbers, count};
}

/// The last layer of a single-shot detector.
class PostProcess {
 public:
  explicit PostProcess(const Layer& layer) : layer_(layer), options_(layer.named_options()) {}

  /// Boxes, classes, scores and their count.
  Outputs detect() const {
    const Tensor all = matrix(1);
    const int64_t classes = positive("num_classes");
    const int64_t background = ops::fixed(all.dim(1), "the number of classes") - classes;
    if (background != 0 && background != 1)
      refuse("there are {} scores for {} classes", classes + background, classes);
    const Tensor scores = ops::slice(all, 1, background, all.dim(1));
    const Tensor boxes = decode_boxes();
    ops::require_shape(boxes, {scores.dim(0), 4}, "the tensor of boxes");
    const Found found =
        options_["use_regular_nms"].AsBool() ? by_class(boxes, scores) : by_best_class(boxes, scores);
    const auto output = [](const Tensor& x) { return ops::unsqueeze(ops::cast(DType::F32, x), {0}); };
    return {output(pick(boxes, found.boxes)), output(found.classes), output(found.scores),
            ops::cast(DType::F32, found.count)};
  }

 private:
  struct Found {
    Tensor boxes;  ///< their numbers, or -1
    Tensor classes;
    Tensor scores;
    Tensor count;
  };

  int64_t positive(const char* name) const {
    const int64_t value = options_[name].AsInt32();
    if (value < 1) refuse("its option {} is {}, but must be positive", name, value);
    return value;
  }

  /// An input as floats, with a row for each box.
  Tensor matrix(int position) const {
    const Tensor x = layer_.is_quantized(position)
                         ? ops::dequantize(layer_.input(position), layer_.quantization(position))
                         : layer_.floats(position);
    ops::require_rank(x, position == 2 ? 2 : 3, "an input");
    return ops::reshape(x, {x.dim(-2), x.dim(-1)});
  }

  /// From each anchor's centre and size, and a shift and a logarithm relative to them, to corners. Rows come
  /// first.
  Tensor decode_boxes() const {
    const Tensor codes = matrix(0);
    const Tensor anchors = matrix(2);
    ops::require_shape(anchors, {codes.dim(0), 4}, "the tensor of anchors");
    ops::require(codes.graph(), codes.dim(1) >= 4, "a box needs four numbers");
    return codes.graph().compute(anchors.shape(), [&](const ir::Indices& i) {
      const Expr axis = i[1] % 2;
      const auto scale = [&](const char* rows, const char* columns) {
        return select(equal(axis, 0), ir::float_const(DType::F32, options_[rows].AsFloat()),
                      options_[columns].AsFloat());
      };
      const Expr size = anchors({i[0], axis + 2});
      const Expr centre = codes({i[0], axis}) / scale("y_scale", "x_scale") * size + anchors({i[0], axis});
      const Expr half = exp(codes({i[0], axis + 2}) / scale("h_scale", "w_scale")) * size * 0.5;
      return select(i[1] < 2, centre - half, centre + half);
    });
  }

  ops::Suppression rule(int64_t most) const {
    return {most, [this](const Expr& score) { return score >= options_["nms_score_threshold"].AsFloat(); },
            [this](const Expr& overlap) { return overlap > options_["nms_iou_threshold"].AsFloat(); }};
  }

  /// Boxes compete with their best scores, and each that stays is listed for its best few classes.
  Found by_best_class(const Tensor& boxes, const Tensor& scores) const {
    const int64_t each = positive("max_classes_per_detection");
    const Tensor best = ops::reshape(ops::reduce(scores, ir::Op::Max, {1}), {1, scores.dim(0)});
    const Tensor kept = suppress(boxes, best, rule(positive("max_detections")));
    const ops::Ranked ranked =
        ops::top_k(pick(scores, kept), 1, min(scores.dim(1), each), ops::Order::Descending);
    const auto listed = [&](const ir::ElementFunction& value, int padding) {
      const Tensor table = boxes.graph().compute({kept.dim(0), each}, [&](const ir::Indices& i) {
        const ir::Indices at = {i[0], min(i[1], scores.dim(1) - 1)};
        return select((kept({i[0]}) >= 0) & (i[1] < scores.dim(1)), value(at), padding);
      });
      return ops::reshape(table, {-1});
    };
    ops::require_valid({kept.dim(0) * each});
    return {listed([&](const ir::Indices& i) { return kept({i[0]}); }, -1), listed(ranked.positions, 0),
            listed(ranked.values, 0), count_of(kept)};
  }

  /// Boxes compete within each class, and the best of all that stay are listed.
  Found by_class(const Tensor& boxes, const Tensor& scores) const {
    ir::Graph& graph = boxes.graph();
    const int64_t most = positive("max_detections");
    const int64_t each =
        std::min(options_["detections_per_class"].IsNull() ? 100 : positive("detections_per_class"), most);
    const Shape candidates = {max(scores.dim(1) * each, most)};
    ops::require_valid(candidates);
    const Tensor lists = suppress(boxes, ops::transpose(scores, {1, 0}), rule(each));
    const Tensor kept =
        graph.compute(candidates, [&](const ir::Indices& i) { return lists.padded(i, ops::int32(-1)); });
    const Tensor merits = graph.compute(candidates, [&](const ir::Indices& i) {
      const Expr score =
          scores({ops::clamped_index(kept(i), scores.dim(0)), min(i[0] / each, scores.dim(1) - 1)});
      return select(kept(i) >= 0, score, ir::lowest(DType::F32));
    });
    const ops::Ranked ranked = ops::top_k(merits, 0, most, ops::Order::Descending);
    const Tensor numbers = ops::take(kept, 0, ranked.positions);
    const auto listed = [&](const Tensor& x) {
      return ops::map(numbers, x,
                      [](const Expr& number, const Expr& value) { return select(number >= 0, value, 0); });
    };
    const Tensor classes = ops::map(ranked.positions, [&](const Expr& position) { return position / each; });
    return {numbers, listed(classes), listed(ranked.values), count_of(numbers)};
  }

  const Layer& layer_;
  flexbuffers::Map options_;
};

}  // namespace

OperatorTable detection_operators() {
  return {
      {"NON_MAX_SUPPRESSION_V4", non_max_suppression},
      {"NON_MAX_SUPPRESSION_V5", {non_max_suppression, "no soft suppression"}},
      {custom_operator("TFLite_Detection_PostProcess"),
       [](const Layer& layer) { return PostProcess(layer).detect(); }},
  };
}

}  // namespace ingot::import::tflite

#include "ops/matmul.h"

#include <algorithm>
#include <cctype>
#include <map>

#include "ops/elementwise.h"

namespace ingot::ops {
namespace {

/// One character for each axis. Those under an ellipsis get the codes 1, 2, ..., counting from the last.
using Labels = std::string;

struct Labelled {
  Tensor tensor;
  Labels labels;
};

bool has_label(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

Labels parse_labels(std::string text, int ellipsis_rank) {
  const size_t ellipsis = text.find("...");
  if (ellipsis != std::string::npos) text.erase(ellipsis, 3);
  if (!std::ranges::all_of(text, [](unsigned char c) { return std::isalpha(c) != 0; })) {
    refuse("'{}' in the equation is not a list of letters", text);
  }
  if (ellipsis == std::string::npos) return text;
  for (int back = 1; back <= ellipsis_rank; ++back) text.insert(ellipsis, 1, static_cast<char>(back));
  return text;
}

/// Multiplies one or two operands, and sums over each label that is not in `kept`.
Tensor contract_labels(const std::vector<Labelled>& operands, const Labels& kept) {
  const Tensor& first = operands.front().tensor;
  ir::Graph& graph = first.graph();
  std::map<char, Shape> sizes;
  Labels all = kept;
  for (const auto& [tensor, labels] : operands) {
    for (int axis = 0; const char label : labels) {
      sizes[label] = broadcast_shapes(graph, sizes[label], {tensor.dim(axis++)});
      if (!has_label(all, label)) all += label;
    }
  }
  Shape extents;
  for (const char label : all) extents.push_back(sizes.at(label).front());
  const auto element = [&](const Labelled& operand) {
    return [&](const Indices& i, const Indices& r) {
      const Indices all_indices = join({i, r});
      Indices indices;
      Shape shape;
      for (const char label : operand.labels) {
        indices.push_back(all_indices[all.find(label)]);
        shape.push_back(extents[all.find(label)]);
      }
      return operand.tensor(broadcast_indices(graph, indices, operand.tensor.shape(), shape));
    };
  };
  const Shape shape = part(extents, 0, static_cast<int>(kept.size()));
  const Shape reduction = tail(extents, static_cast<int>(kept.size()));
  require_valid(shape);
  require_valid(reduction);
  const auto left = element(operands.front());
  const auto right = element(operands.back());
  if (reduction.empty()) {
    return graph.compute(shape, [&](const Indices& i) {
      return operands.size() == 1 ? left(i, {}) : left(i, {}) * right(i, {});
    });
  }
  if (operands.size() == 1) return graph.reduce(shape, ir::Op::Add, reduction, left);
  return graph.contract(shape, first.dtype(), reduction, left, right);
}

/// Without an arrow, the result has the ellipsis and then the letters that occur once, in order.
std::string implicit_result(std::string inputs) {
  std::ranges::sort(inputs);
  std::string result = "...";
  for (const char label : inputs) {
    if (label != ',' && label != '.' && std::ranges::count(inputs, label) == 1) result += label;
  }
  return result;
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) {
  require_min_rank(a, 1, "the left operand");
  require_min_rank(b, 1, "the right operand");
  ir::Graph& graph = a.graph();
  const Expr& depth = b.dim(b.rank() == 1 ? 0 : -2);
  require(graph, equal(a.dim(-1), depth),
          fmt::format("matrices of shapes {} and {} cannot be multiplied", ir::to_string(a.shape()),
                      ir::to_string(b.shape())));
  const auto batch_of = [](const Tensor& x) { return part(x.shape(), 0, std::max(x.rank() - 2, 0)); };
  const Shape batch = broadcast_shapes(graph, batch_of(a), batch_of(b));
  Shape shape = batch;
  if (a.rank() > 1) shape.push_back(a.dim(-2));
  if (b.rank() > 1) shape.push_back(b.dim(-1));
  require_valid(shape);
  return graph.contract(
      shape, accumulator_for(a, b), {depth},
      [&](const Indices& i, const Indices& r) {
        const Indices row = a.rank() > 1 ? Indices{i[batch.size()]} : Indices{};
        return a(join({broadcast_indices(graph, i, batch_of(a), batch), row, r}));
      },
      [&](const Indices& i, const Indices& r) {
        const Indices column = b.rank() > 1 ? Indices{i.back()} : Indices{};
        return b(join({broadcast_indices(graph, i, batch_of(b), batch), r, column}));
      });
}

Tensor einsum(std::string equation, const std::vector<Tensor>& operands) {
  require_same_type(operands);
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::string inputs = equation.substr(0, arrow);
  if (std::ranges::count(inputs, ',') + 1 != std::ssize(operands)) {
    refuse("the equation '{}' is not for {} operands", equation, operands.size());
  }
  std::vector<Labelled> terms;
  int ellipsis_rank = 0;
  Labels seen;
  for (size_t start = 0; const Tensor& operand : operands) {
    const std::string text = inputs.substr(start, inputs.find(',', start) - start);
    start += text.size() + 1;
    const int unnamed = operand.rank() - static_cast<int>(parse_labels(text, 0).size());
    terms.push_back({operand, parse_labels(text, unnamed)});
    require_rank(operand, static_cast<int>(terms.back().labels.size()),
                 fmt::format("the operand '{}'", text));
    ellipsis_rank = std::max(ellipsis_rank, unnamed);
    seen += terms.back().labels;
  }
  const Labels result = parse_labels(
      arrow == std::string::npos ? implicit_result(inputs) : equation.substr(arrow + 2), ellipsis_rank);
  for (const char label : result) {
    if (!has_label(seen, label) || std::ranges::count(result, label) > 1) {
      refuse("the result of '{}' repeats a label, or has one that no operand has", equation);
    }
  }
  while (terms.size() > 2) {
    Labels needed = result;
    for (size_t k = 2; k < terms.size(); ++k) needed += terms[k].labels;
    Labels kept;
    for (const char label : terms[0].labels + terms[1].labels) {
      if (has_label(needed, label) && !has_label(kept, label)) kept += label;
    }
    terms[1] = {contract_labels({terms[0], terms[1]}, kept), kept};
    terms.erase(terms.begin());
  }
  return contract_labels(terms, result);
}

}  // namespace ingot::ops

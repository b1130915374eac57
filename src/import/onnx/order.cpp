#include "import/onnx/order.h"

#include <algorithm>
#include <queue>
#include <unordered_map>

#include "support/error.h"

namespace ingot::import::onnx {

Names names_captured(const proto::Graph& subgraph) {
  Names captured;
  for (const proto::Value& output : subgraph.output()) captured.insert(output.name());
  for (const proto::Node& inner : subgraph.node()) captured.merge(names_read(inner));
  for (const proto::Value& input : subgraph.input()) captured.erase(input.name());
  for (const proto::Tensor& tensor : subgraph.initializer()) captured.erase(tensor.name());
  for (const proto::Node& inner : subgraph.node()) {
    for (const std::string& output : inner.output()) captured.erase(output);
  }
  return captured;
}

Names names_read(const proto::Node& node) {
  Names names(node.input().begin(), node.input().end());
  for (const proto::Attribute& attribute : node.attribute()) names.merge(names_captured(attribute.g()));
  names.erase("");
  return names;
}

std::string layer_name(const Nodes& nodes, int position) {
  const proto::Node& node = nodes[position];
  return node.name().empty() ? fmt::format("{}_{}", node.op_type(), position) : node.name();
}

void for_each_node(const Nodes& nodes, const std::function<void(const Nodes&, int)>& visit) {
  for (int position = 0; position < nodes.size(); ++position) {
    visit(nodes, position);
    for (const proto::Attribute& attribute : nodes[position].attribute())
      for_each_node(attribute.g().node(), visit);
  }
}

void postpone(const Nodes& nodes, std::span<int> positions) {
  Names tainted;
  std::set<int> dependents;
  for (const int position : positions) {
    const auto is_tainted = [&](std::string_view name) { return tainted.contains(name); };
    if (position != positions.front() && std::ranges::none_of(names_read(nodes[position]), is_tainted))
      continue;
    dependents.insert(position);
    tainted.insert(nodes[position].output().begin(), nodes[position].output().end());
  }
  std::ranges::stable_partition(positions, [&](int position) { return !dependents.contains(position); });
}

std::vector<int> execution_order(const Nodes& nodes) {
  std::unordered_map<std::string_view, int> producers;
  for (int position = 0; position < nodes.size(); ++position) {
    for (const std::string& output : nodes[position].output()) producers[output] = position;
  }
  std::vector<std::vector<int>> readers(nodes.size());
  std::vector<int> awaited(nodes.size(), 0);
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int position = 0; position < nodes.size(); ++position) {
    for (const std::string_view name : names_read(nodes[position])) {
      if (!producers.contains(name)) continue;
      readers[producers[name]].push_back(position);
      ++awaited[position];
    }
    if (awaited[position] == 0) ready.push(position);
  }
  std::vector<int> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const int reader : readers[order.back()]) {
      if (--awaited[reader] == 0) ready.push(reader);
    }
  }
  for (int position = 0; position < nodes.size(); ++position) {
    if (awaited[position] > 0) refuse("node '{}' depends on a cycle", layer_name(nodes, position));
  }
  return order;
}

}  // namespace ingot::import::onnx

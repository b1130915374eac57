#include "driver/verify/samples.h"

#include <algorithm>
#include <map>
#include <random>

#include "driver/elements.h"
#include "driver/ports.h"
#include "ir/rewrite.h"

namespace ingot::driver {
namespace {

using ir::TensorId;

constexpr int64_t kBatch = 2;
constexpr int64_t kOtherOpenSize = 32;  // which the strides of most networks divide

/// For each integer tensor that indices are made from, the shortest axis that they index.
std::map<TensorId, int64_t> index_limits(const ir::Graph& graph) {
  std::map<TensorId, int64_t> limits;
  const auto lower = [&](TensorId id, int64_t limit) {
    if (!is_float(graph[id].dtype) && graph[id].dtype != ir::DType::Bool)
      limits[id] = std::min(limits.try_emplace(id, limit).first->second, limit);
  };
  std::vector<TensorId> order = graph.order();
  std::ranges::reverse(order);
  for (const TensorId id : order) {
    for (const ir::Expr& read : graph[id].reads()) {
      for (size_t axis = 0; axis < read.args().size(); ++axis) {
        const int64_t extent = graph[ir::tensor_of(read)].shape[axis].as_int().value_or(1);
        for (const ir::Expr& index : ir::find_all(ir::Op::Read, {read.args()[axis]}))
          lower(ir::tensor_of(index), extent);
      }
    }
    if (!limits.contains(id)) continue;
    for (const TensorId source : graph[id].sources()) lower(source, limits[id]);
  }
  return limits;
}

/// `run` keeps to integers that any model takes, which would leave much untried.
void widen_integers(const ir::Graph& graph, std::vector<ir::Array>& arrays) {
  const std::map<TensorId, int64_t> limits = index_limits(graph);
  std::mt19937_64 generator;
  for (size_t i = 0; i < arrays.size(); ++i) {
    const TensorId id = graph.inputs[i].tensor;
    const ElementType& type = element_type(ir::name_of(graph[id].dtype));
    if (type.is_float || type.name == "bool") continue;
    // Narrow integers are signals. Wide ones are indices, or else masks and counts.
    const bool is_signal = type.size <= 2;
    const int64_t index_count = limits.contains(id) ? std::max<int64_t>(limits.at(id), 1) : 2;
    const int64_t count = is_signal ? int64_t{1} << (8 * type.size) : index_count;
    const int64_t least = is_signal && type.name.starts_with("int") ? -count / 2 : 0;
    std::vector<std::byte> data(arrays[i].data.size());
    for (size_t k = 0; k < data.size() / type.size; ++k)
      type.store(data.data(), k, least + static_cast<int64_t>(generator() % count));
    arrays[i].data = Bytes::own(std::move(data));
  }
}

std::vector<ir::Array> make_inputs(std::vector<runtime::TensorInfo> tensors, const RunRequest& request,
                                   int64_t batch, Progress& progress) {
  std::map<std::string, int64_t> sizes;
  for (runtime::TensorInfo& tensor :
       request.inputs.empty() ? std::span(tensors) : std::span<runtime::TensorInfo>()) {
    for (const runtime::OpenDimension& open : std::exchange(tensor.open_dimensions, {})) {
      const int64_t size = open.axis == 0 && tensor.shape.size() > 1 ? batch : kOtherOpenSize;
      tensor.shape[open.axis] = sizes.emplace(open.name, std::clamp(size, open.min, open.max)).first->second;
    }
  }
  std::vector<ir::Array> arrays;
  for (const Input& input : prepare_inputs(tensors, request.inputs, request.fill_mode, progress)) {
    const size_t bytes = byte_count(tensors[arrays.size()].dtype, input.shape);
    arrays.push_back({input.shape, Bytes::own(std::vector(input.data(), input.data() + bytes))});
  }
  return arrays;
}

}  // namespace

std::vector<std::vector<ir::Array>> sample_inputs(const ir::Graph& graph, const RunRequest& request,
                                                  Progress& progress) {
  const std::vector<runtime::TensorInfo> tensors = describe_ports(graph).inputs;
  std::vector<ir::Array> searching = make_inputs(tensors, request, kBatch, progress);
  if (!request.inputs.empty()) return {searching};
  if (request.fill_mode == FillMode::Random) widen_integers(graph, searching);
  return {searching, make_inputs(tensors, request, 1, progress)};
}

}  // namespace ingot::driver

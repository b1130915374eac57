// A sparse tensor is a tree with a level for each axis, in any order, and one more for each axis that is cut
// into blocks. A node of a dense level has all its children. A compressed level lists the positions of those
// that exist, as compressed sparse rows do. The leaves are the stored elements.
#include "import/tflite/unpack.h"

#include <algorithm>
#include <numeric>

#include "import/tflite/model_file.h"
#include "ops/common.h"

namespace ingot::import::tflite {
namespace {

void require_sound(bool is_sound) {
  if (!is_sound) refuse("the description of its sparse elements does not fit its shape or data");
}

std::vector<int> numbers_in(schema::List kind, const void* list) {
  const auto widened = [](const auto* table) {
    const auto numbers = to_vector(table->values());
    return std::vector<int>(numbers.begin(), numbers.end());
  };
  switch (list != nullptr ? kind : schema::List::NONE) {
    case schema::List::Int32List: return widened(static_cast<const schema::Int32List*>(list));
    case schema::List::Uint16List: return widened(static_cast<const schema::Uint16List*>(list));
    case schema::List::Uint8List: return widened(static_cast<const schema::Uint8List*>(list));
    default: return {};
  }
}

/// The extent of each axis of the tree and its stride in the dense tensor: first the blocks, then inside one.
struct Axis {
  int64_t size = 0;
  int64_t stride = 1;
};

std::vector<Axis> axes_of(const schema::Sparsity& sparsity, const std::vector<int>& order,
                          const std::vector<int>& shape) {
  std::vector<Axis> axes(shape.size());
  for (size_t k = shape.size(); k-- > 0;)
    axes[k] = {shape[k], k + 1 < shape.size() ? axes[k + 1].size * axes[k + 1].stride : 1};
  const std::vector<int> blocked = to_vector(sparsity.blocked_axes());
  std::vector<int> all(shape.size() + blocked.size());
  std::iota(all.begin(), all.end(), 0);
  require_sound(all.size() <= 2 * shape.size() && std::ranges::is_permutation(order, all) &&
                flatbuffers::VectorLength(sparsity.levels()) == all.size());
  for (const int axis : blocked) {
    const int block =
        sparsity.levels()->Get(std::ranges::find(order, std::ssize(axes)) - order.begin())->size();
    require_sound(axis >= 0 && axis < std::ssize(shape) && block > 0 && axes[axis].size % block == 0);
    axes.push_back({block, axes[axis].stride});
    axes[axis] = {axes[axis].size / block, axes[axis].stride * block};
  }
  return axes;
}

/// From where each node of a level starts in the dense tensor, to the same for the next level.
std::vector<int64_t> descend(const std::vector<int64_t>& parents, const schema::SparseLevel& level,
                             const Axis& axis) {
  std::vector<int64_t> children;
  if (!level.is_compressed()) {
    for (const int64_t start : parents) {
      for (int64_t k = 0; k < axis.size; ++k) children.push_back(start + k * axis.stride);
    }
    return children;
  }
  const std::vector<int> segments = numbers_in(level.segments_type(), level.segments());
  const std::vector<int> indices = numbers_in(level.indices_type(), level.indices());
  require_sound(segments.size() > parents.size() && segments.front() == 0 &&
                std::ranges::is_sorted(segments) && segments.back() <= std::ssize(indices));
  for (size_t parent = 0; parent < parents.size(); ++parent) {
    require_sound(segments[parent + 1] - segments[parent] <= axis.size);
    for (int k = segments[parent]; k < segments[parent + 1]; ++k) {
      require_sound(indices[k] >= 0 && indices[k] < axis.size);
      children.push_back(parents[parent] + indices[k] * axis.stride);
    }
  }
  return children;
}

}  // namespace

Bytes unpack_int4(const Bytes& packed) {
  std::vector<int8_t> numbers;
  numbers.reserve(2 * packed.size());
  for (const std::byte pair : packed.view()) {
    for (const int shift : {4, 0}) numbers.push_back(static_cast<int8_t>(pair << shift) >> 4);
  }
  return Bytes::own(std::move(numbers));
}

Bytes densify(const Bytes& stored, const schema::Sparsity& sparsity, const std::vector<int>& shape,
              int element_bytes) {
  constexpr int64_t kMostElements = int64_t{1} << 28;
  const int64_t count = std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies<int64_t>());
  if (count > kMostElements) ops::unsupported("a sparse tensor of over {} elements", kMostElements);
  if (count == 0) return {};
  const std::vector<int> order = to_vector(sparsity.axes());
  const std::vector<Axis> axes = axes_of(sparsity, order, shape);
  std::vector<int64_t> starts = {0};
  for (size_t level = 0; level < order.size(); ++level)
    starts = descend(starts, *sparsity.levels()->Get(level), axes[order[level]]);
  require_sound(starts.size() * element_bytes <= stored.size());
  std::vector<std::byte> dense(count * element_bytes);
  for (size_t k = 0; k < starts.size(); ++k)
    std::copy_n(stored.data() + k * element_bytes, element_bytes, dense.data() + starts[k] * element_bytes);
  return Bytes::own(std::move(dense));
}

}  // namespace ingot::import::tflite

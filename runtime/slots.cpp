#include "runtime/slots.h"

#include <algorithm>
#include <utility>

#include "runtime/runtime.h"

namespace ingot::runtime {

Slots::Slots(size_t count, size_t output_count)
    : blocks_(std::max(count, output_count)), spares_(output_count) {}

void* Slots::reserve(int64_t slot, int64_t bytes) noexcept {
  constexpr size_t kLeastBytes = 4096;
  if (bytes < 0 || slot < 0 || slot >= std::ssize(blocks_)) return nullptr;
  Mapping& block = blocks_[slot];
  const size_t size = block.view().size();
  if (size > 0 && std::cmp_less_equal(bytes, size)) return block.data();
  try {
    Mapping larger = Mapping::of_zeros(std::max({static_cast<size_t>(bytes), 2 * size, kLeastBytes}));
    std::ranges::copy(block.view(), larger.data());
    block = std::move(larger);
    return block.data();
  } catch (const Error&) {
    return nullptr;  // generated code cannot be unwound, and reports it itself
  }
}

void Slots::protect(const void* input) {
  for (size_t i = 0; i < spares_.size(); ++i) {
    const uintptr_t offset = reinterpret_cast<uintptr_t>(input) - reinterpret_cast<uintptr_t>(data(i));
    if (offset < blocks_[i].view().size()) std::swap(blocks_[i], spares_[i]);
  }
}

}  // namespace ingot::runtime

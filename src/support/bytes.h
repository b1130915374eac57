#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <utility>

namespace ingot {

/// Immutable bytes that keep their owner alive, so that weights are shared and never copied. They have no
/// particular alignment.
class Bytes {
 public:
  Bytes() = default;
  Bytes(std::shared_ptr<const void> owner, std::span<const std::byte> view)
      : owner_(std::move(owner)), view_(view) {}

  /// Takes over a contiguous container, such as a vector or a string.
  template <class Container>
  static Bytes own(Container container) {
    auto owner = std::make_shared<const Container>(std::move(container));
    return {owner, std::as_bytes(std::span(*owner))};
  }

  const std::byte* data() const { return view_.data(); }
  size_t size() const { return view_.size(); }
  std::span<const std::byte> view() const { return view_; }
  Bytes slice(size_t offset, size_t size) const { return {owner_, view_.subspan(offset, size)}; }

 private:
  std::shared_ptr<const void> owner_;
  std::span<const std::byte> view_;
};

}  // namespace ingot

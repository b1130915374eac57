#include <algorithm>
#include <bit>
#include <cinttypes>
#include <cstdio>
#include <cstring>

#include "runtime/format.h"

namespace ingot::runtime {
namespace {

// One to one in either argument, so a change to a single word always changes the result.
uint64_t mix(uint64_t state, uint64_t word) { return std::rotl(state ^ word, 29) * 0x9e3779b97f4a7c15; }

}  // namespace

void Checksum::add_blocks(const std::byte* data, size_t count) {
  uint64_t lanes[kLanes];  // a copy, which `data` cannot alias
  std::ranges::copy(lanes_, lanes);
  for (; count > 0; --count) {
#pragma GCC unroll 4
    for (uint64_t& lane : lanes) {
      uint64_t word = 0;
      std::memcpy(&word, data, sizeof word);
      data += sizeof word;
      lane = mix(lane, word);
    }
  }
  std::ranges::copy(lanes, lanes_);
}

void Checksum::add(std::span<const std::byte> data) {
  while (!data.empty()) {
    const size_t held = size_ % kBlock;
    size_t taken = std::min(kBlock - held, data.size());
    if (taken == kBlock) {
      taken = data.size() / kBlock * kBlock;
      add_blocks(data.data(), taken / kBlock);
    } else {
      std::memcpy(pending_ + held, data.data(), taken);
      if (held + taken == kBlock) add_blocks(pending_, 1);
    }
    size_ += taken;
    data = data.subspan(taken);
  }
}

std::string Checksum::line(std::string_view member) const {
  constexpr std::byte kZeros[kBlock] = {};
  Checksum padded = *this;
  padded.add({kZeros, (kBlock - size_ % kBlock) % kBlock});
  uint64_t sum = size_;
  for (const uint64_t lane : padded.lanes_) sum = mix(sum, lane);
  char digits[17];
  std::snprintf(digits, sizeof digits, "%016" PRIx64, sum);
  return std::string(digits) + " " + std::string(member) + "\n";
}

}  // namespace ingot::runtime

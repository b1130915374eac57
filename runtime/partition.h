// Cuts a step between threads. The granules form a grid, read row by row (or channel by channel), and each
// part is one run of it: the end of a line, some whole lines, and the start of another.
#pragma once

#include <algorithm>
#include <cstdint>

#include "ingot/abi.h"

namespace ingot::runtime {

constexpr int64_t granules(int64_t extent, int64_t granule) { return (extent + granule - 1) / granule; }

/// How many parts a step that is not empty is cut into. None of them is empty.
inline int part_count(const ingot_split& split, int threads) {
  if (threads == 1 || split.max_threads <= 1) return 1;
  const int64_t cells =
      granules(split.rows, split.row_granule) * granules(split.channels, split.channel_granule);
  return static_cast<int>(std::min<int64_t>({threads, split.max_threads, cells}));
}

/// Calls `visit(row_begin, row_end, channel_begin, channel_end)` for each rectangle of a part: at most three.
template <class Visit>
void for_each_rectangle(const ingot_split& split, int part, int parts, const Visit& visit) {
  const int64_t rows = granules(split.rows, split.row_granule);
  const int64_t channels = granules(split.channels, split.channel_granule);
  const auto visit_granules = [&](int64_t row, int64_t row_count, int64_t channel, int64_t channel_count) {
    visit(row * split.row_granule, std::min((row + row_count) * split.row_granule, split.rows),
          channel * split.channel_granule,
          std::min((channel + channel_count) * split.channel_granule, split.channels));
  };

  const int64_t line_length = split.by_channels != 0 ? rows : channels;
  const int64_t end = rows * channels * (part + 1) / parts;
  for (int64_t at = rows * channels * part / parts; at < end;) {
    const int64_t line = at / line_length;
    const int64_t start = at % line_length;
    const int64_t length = std::min(line_length - start, end - at);
    const int64_t lines = length == line_length ? (end - at) / line_length : 1;
    if (split.by_channels != 0) {
      visit_granules(start, length, line, lines);
    } else {
      visit_granules(line, lines, start, length);
    }
    at += lines * length;
  }
}

}  // namespace ingot::runtime

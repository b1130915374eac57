#pragma once

#include <string>
#include <vector>

#include "runtime/measure.h"

namespace ingot::runtime {

struct Report {
  const Manifest& manifest;
  int threads = 0;
  double load_ms = 0;
  std::vector<std::vector<int64_t>> output_shapes;
  std::vector<double> times_ms;
  Profile profile;

  void print_text() const;
  /// The members have the names and meanings of `ingot run --json`.
  void print_json() const;
};

/// `text` as a JSON string's contents, in which no name from a model can drive a terminal.
std::string escaped(std::string_view text);

}  // namespace ingot::runtime

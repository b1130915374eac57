// The table in which an importer lists its operators.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>

namespace ingot::import {

/// Imports one operator, as the format's `Source` describes it. Most give one tensor.
template <class Source, class Outputs>
class TableEntry {
 public:
  template <class Function>
  TableEntry(Function function)  // NOLINT(*-explicit-*)
      : function_([run = std::move(function)](Source& source) { return Outputs{run(source)}; }) {}
  /// `limits` tells users what the format allows and ingot refuses, in Markdown.
  TableEntry(TableEntry entry, std::string_view limits)
      : function_(std::move(entry.function_)), limits_(limits) {}

  Outputs operator()(Source& source) const { return function_(source); }
  std::string_view limits() const { return limits_; }

 private:
  std::function<Outputs(Source&)> function_;
  std::string_view limits_;
};

/// The limits of each operator, by its name.
using OperatorLimits = std::map<std::string, std::string>;

}  // namespace ingot::import

// Results as text for people, and as JSON for programs.
#pragma once

#include <string>
#include <vector>

#include "driver/compile.h"
#include "driver/run.h"

namespace ingot::driver {

std::string format_times(const std::vector<double>& times_ms);
std::string format_usage(const BoardUsage& board);
/// One line for each step, slowest first.
std::string format_profile(const RunResult& result);
/// The `count` largest elements of the first row of the first output: their indices, then their values.
std::string format_top(const RunResult& result, int count);

std::string to_json(const CompileResult& result);
/// Includes the largest elements if `top_count` is not 0.
std::string to_json(const RunResult& result, int top_count);
/// The calls of one inference, for chrome://tracing and Perfetto.
std::string to_chrome_trace(const RunResult& result);

}  // namespace ingot::driver

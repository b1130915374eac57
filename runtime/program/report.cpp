#include "runtime/program/report.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>

#include "runtime/shapes.h"

namespace ingot::runtime {
namespace {

template <class PrintItem>
void print_list(const char* key, size_t count, const PrintItem& print_item) {
  std::printf(",\n \"%s\": [", key);
  for (size_t i = 0; i < count; ++i) {
    if (i > 0) std::printf(", ");
    print_item(i);
  }
  std::printf("]");
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string result;
  for (const unsigned char character : text) {
    char spelling[8] = {static_cast<char>(character)};
    if (character == '"' || character == '\\') std::snprintf(spelling, sizeof spelling, "\\%c", character);
    if (character < ' ') std::snprintf(spelling, sizeof spelling, "\\u%04x", character);
    result += spelling;
  }
  return result;
}

void Report::print_text() const {
  if (!profile.steps.empty()) std::printf("Step  Duration (us)  Count  Name\n");
  for (size_t step = 0; step < profile.steps.size(); ++step) {
    std::printf("%4zu  %13.2f  %5" PRId64 "  %s\n", step, profile.steps[step].us, profile.steps[step].calls,
                escaped(manifest.steps[step].kernel).c_str());
  }
  if (times_ms.empty()) return;
  const auto [least, most] = std::ranges::minmax(times_ms);
  std::printf("median %.4f ms, min %.4f ms, max %.4f ms (samples: %zu, threads: %d)\n", median(times_ms),
              least, most, times_ms.size(), threads);
}

void Report::print_json() const {
  std::printf(R"({"threads": %d, "load_ms": %.9g)", threads, load_ms);
  print_list("times_ms", times_ms.size(), [&](size_t i) { std::printf("%.9g", times_ms[i]); });
  print_list("outputs", output_shapes.size(), [&](size_t i) {
    std::printf(R"({"name": "%s", "dtype": "%s", "shape": %s})", escaped(manifest.outputs[i].name).c_str(),
                escaped(manifest.outputs[i].dtype).c_str(), shape_text(output_shapes[i]).c_str());
  });
  if (!profile.steps.empty()) {
    print_list("profile", profile.steps.size(), [&](size_t i) {
      std::printf(R"({"kernel": "%s", "time_us": %.9g, "count": %)" PRId64 "}",
                  escaped(manifest.steps[i].kernel).c_str(), profile.steps[i].us, profile.steps[i].calls);
    });
    print_list("trace", profile.trace.size(), [&](size_t i) {
      const auto& [step, start, duration] = profile.trace[i];
      std::printf(R"({"step": %)" PRId64 R"(, "start_us": %.9g, "duration_us": %.9g})", step, start * 1e6,
                  duration * 1e6);
    });
  }
  std::printf("}\n");
}

}  // namespace ingot::runtime

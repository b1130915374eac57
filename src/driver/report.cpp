#include "driver/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "driver/elements.h"
#include "driver/table.h"
#include "package/manifest.h"

namespace ingot::driver {
namespace {

using Json = nlohmann::ordered_json;

double sum(const std::vector<double>& values) { return std::accumulate(values.begin(), values.end(), 0.0); }
double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }
double gmacs_per_second(int64_t macs, double us) { return ratio(static_cast<double>(macs), us) / 1e3; }

// The positions of `values`, largest first. NaNs come before all, so that they are seen.
std::vector<size_t> descending_order(const std::vector<double>& values) {
  std::vector<size_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](size_t a, size_t b) {
    return values[a] > values[b] || (std::isnan(values[a]) && !std::isnan(values[b]));
  });
  return order;
}

struct Top {
  std::vector<size_t> indices;
  std::vector<double> values;
};

Top find_top(const RunResult& result, size_t count) {
  if (result.outputs.empty()) return {};
  const Array& output = result.outputs[0];
  const ElementType& type = element_type(output.dtype);
  const int64_t rows = output.shape.size() > 1 ? std::max<int64_t>(output.shape[0], 1) : 1;
  std::vector<double> row(output.data.size() / type.size / rows);
  for (size_t i = 0; i < row.size(); ++i) row[i] = static_cast<double>(type.load(output.data.data(), i));
  Top top{.indices = descending_order(row)};
  top.indices.resize(std::min(count, row.size()));
  for (const size_t index : top.indices) top.values.push_back(row[index]);
  return top;
}

/// What a step, or the whole model, does in one inference.
struct Work {
  double us = 0;
  int64_t calls = 0;
  int64_t macs = 0;  ///< 0 if that is not known

  /// On a board.
  int64_t instructions() const { return std::llround(us * 1e3); }
  double instructions_per_mac() const { return ratio(us * 1e3, static_cast<double>(macs)); }
};

std::vector<Work> work_of_steps(const RunResult& result) {
  const bool is_exact = !result.manifest.has_open_shapes();
  std::vector<Work> work;
  for (size_t step = 0; const StepCost& cost : result.profile) {
    const int64_t macs = result.manifest.steps[step++].macs;
    work.push_back({cost.us, cost.calls, is_exact ? macs * cost.calls : 0});
  }
  return work;
}

Work total_of(const std::vector<Work>& steps) {
  Work total;
  for (const Work& step : steps)
    total = {total.us + step.us, total.calls + step.calls, total.macs + step.macs};
  return total;
}

std::string format_layers(const std::vector<std::string>& layers) {
  constexpr size_t kMostLayers = 6;
  const size_t shown = std::min(layers.size(), kMostLayers);
  const std::string text = fmt::to_string(fmt::join(std::span(layers).first(shown), ", "));
  return shown == layers.size() ? text : fmt::format("{} and {} more", text, layers.size() - shown);
}

Row profile_row(std::string step, const runtime::StepInfo& info, const Work& work, const Work& total,
                bool on_board) {
  Row row = {std::move(step), info.kernel,
             on_board ? std::to_string(work.instructions()) : fmt::format("{:.2f}", work.us),
             fmt::format("{:.1f}", 100 * ratio(work.us, total.us)), std::to_string(work.calls)};
  const auto add_rate = [&](const std::string& text) { row.push_back(work.macs > 0 ? text : ""); };
  if (on_board) {
    add_rate(std::to_string(work.macs));
    add_rate(fmt::format("{:.2f}", work.instructions_per_mac()));
  } else {
    add_rate(fmt::format("{:.1f}", gmacs_per_second(work.macs, work.us)));
  }
  row.push_back(format_layers(info.layers));
  return row;
}

}  // namespace

std::string format_times(const std::vector<double>& times_ms) {
  const auto count = static_cast<double>(times_ms.size());
  const double mean = sum(times_ms) / count;
  double variance = 0;
  for (const double time : times_ms) variance += (time - mean) * (time - mean) / count;
  const auto [least, most] = std::ranges::minmax(times_ms);
  return fmt::format("Execution time summary:\n{:^12}\n{:^12.4f}\n",
                     fmt::join(Row{"mean (ms)", "median (ms)", "max (ms)", "min (ms)", "std (ms)"}, " "),
                     fmt::join(std::vector{mean, median(times_ms), most, least, std::sqrt(variance)}, " "));
}

std::string format_usage(const BoardUsage& board) {
  return fmt::format(
      "Board:        {}\n"
      "Instructions: {} under QEMU, which are not cycles\n"
      "RAM:          {} bytes, of which {} are stack\n"
      "Flash:        {} bytes\n",
      board.name, board.instructions, board.ram_bytes, board.stack_bytes, board.flash_bytes);
}

std::string format_profile(const RunResult& result) {
  const std::vector<Work> work = work_of_steps(result);
  const Work total = total_of(work);
  const bool on_board = result.board.has_value();
  std::vector<double> times(work.size());
  std::ranges::transform(work, times.begin(), &Work::us);
  std::vector<Row> rows = {
      on_board
          ? Row{"Step", "Name", "Instructions under QEMU", "Percent", "Count", "MACs", "Per MAC", "Layers"}
          : Row{"Step", "Name", "Duration (us)", "Percent", "Count", "GMAC/s", "Layers"}};
  for (const size_t step : descending_order(times)) {
    rows.push_back(
        profile_row(std::to_string(step), result.manifest.steps[step], work[step], total, on_board));
  }
  rows.push_back(profile_row("", {.kernel = "Sum"}, total, total, on_board));
  if (on_board) return format_table(rows, "><>>>>><");
  return format_table(rows, "><>>>><") + fmt::format("\nNumber of threads: {}\nExecutor: {}\nTarget: {}\n",
                                                     result.threads, result.manifest.executor,
                                                     result.manifest.target);
}

std::string format_top(const RunResult& result, int count) {
  const Top top = find_top(result, count);
  Row indices;
  Row values;
  for (size_t i = 0; i < top.indices.size(); ++i) {
    const std::string index = std::to_string(top.indices[i]);
    const std::string value = fmt::format("{:.7g}", top.values[i]);
    indices.push_back(fmt::format("{:>{}}", index, value.size()));
    values.push_back(fmt::format("{:>{}}", value, index.size()));
  }
  return fmt::format("[[{}]\n [{}]]\n", fmt::join(indices, " "), fmt::join(values, " "));
}

std::string to_json(const CompileResult& result) {
  Json json = {
      {"package", result.package.string()}, {"dumps", result.dumps}, {"compile_ms", result.compile_ms}};
  json.update(package::to_json(result.manifest));
  return package::to_text(json);
}

std::string to_json(const RunResult& result, int top_count) {
  Json json = {{"threads", result.threads},
               {"load_ms", result.load_ms},
               {"times_ms", result.times_ms},
               {"outputs", package::to_json(result.manifest).at("outputs")}};
  for (size_t i = 0; const Array& output : result.outputs) {
    json["outputs"][i++].update({{"shape", output.shape}, {"bytes", output.data.size()}});
  }
  if (const auto& board = result.board) {
    json.update({{"board", board->name},
                 {"instructions", board->instructions},
                 {"ram_bytes", board->ram_bytes},
                 {"stack_bytes", board->stack_bytes},
                 {"flash_bytes", board->flash_bytes}});
  }
  if (top_count > 0) {
    const Top top = find_top(result, top_count);
    json["top"] = {{"indices", top.indices}, {"values", top.values}};
  }
  const std::vector<Work> steps = work_of_steps(result);
  const Work total = total_of(steps);
  for (size_t step = 0; const Work& work : steps) {
    const runtime::StepInfo& info = result.manifest.steps[step++];
    Json entry = {{"kernel", info.kernel},
                  {"layers", info.layers},
                  {"macs", info.macs},
                  {"time_us", work.us},
                  {"percent", 100 * ratio(work.us, total.us)},
                  {"count", work.calls}};
    if (result.board) {
      entry["instructions"] = work.instructions();
      if (work.macs > 0) entry["instructions_per_mac"] = work.instructions_per_mac();
    } else if (!result.manifest.has_open_shapes()) {
      entry["gmacs_per_second"] = gmacs_per_second(work.macs, work.us);
    }
    json["profile"].push_back(std::move(entry));
  }
  return package::to_text(json);
}

std::string to_chrome_trace(const RunResult& result) {
  Json events = Json::array();
  for (const runtime::StepCall& call : result.trace) {
    const runtime::StepInfo& info = result.manifest.steps[call.step];
    events.push_back({{"name", info.kernel},
                      {"ph", "X"},
                      {"ts", call.start * 1e6},
                      {"dur", call.duration * 1e6},
                      {"pid", 1},
                      {"tid", 1},
                      {"args", {{"step", call.step}, {"layers", info.layers}}}});
  }
  return package::to_text({{"traceEvents", std::move(events)}, {"displayTimeUnit", "ns"}});
}

}  // namespace ingot::driver

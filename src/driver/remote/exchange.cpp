#include "driver/remote/exchange.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "runtime/npy.h"
#include "runtime/zip.h"
#include "support/error.h"

namespace ingot::driver::remote {
namespace {

using Json = nlohmann::json;

bool unpack_outputs(std::string_view file, RunResult& result) {
  const std::vector<runtime::ZipMember> members = runtime::index_zip(std::as_bytes(std::span(file)));
  if (members.size() != result.manifest.outputs.size()) return false;
  for (size_t i = 0; i < members.size(); ++i) {
    const runtime::Npy array = runtime::parse_npy(members[i].data);
    const std::string& dtype = result.manifest.outputs[i].dtype;
    if (array.stored.size() != byte_count(dtype, array.shape)) return false;
    result.outputs.push_back({fmt::format("output_{}", i), dtype, array.shape,
                              Bytes::own(std::vector(array.stored.begin(), array.stored.end()))});
  }
  return true;
}

void unpack_report(const Json& report, const RunRequest& request, RunResult& result) {
  result.threads = report.at("threads");
  result.load_ms = report.at("load_ms");
  if (request.time) report.at("times_ms").get_to(result.times_ms);
  if (request.profile) {
    for (const Json& step : report.value("profile", Json::array()))
      result.profile.push_back({step.at("time_us"), step.at("count")});
  }
  if (report.contains("board")) {
    result.board = {report.at("board"), report.at("instructions"), report.at("ram_bytes"),
                    report.at("stack_bytes"), report.at("flash_bytes")};
  }
}

runtime::Trace unpack_trace(const Json& report, const std::string& chrome_trace) {
  const auto seconds = [](const Json& us) { return us.get<double>() / 1e6; };
  runtime::Trace trace;
  for (const Json& call : report.value("trace", Json::array()))
    trace.push_back({call.at("step"), seconds(call.at("start_us")), seconds(call.at("duration_us"))});
  if (chrome_trace.empty()) return trace;
  const Json document = Json::parse(chrome_trace);
  for (const Json& event : document.at("traceEvents"))
    trace.push_back({event.at("args").at("step"), seconds(event.at("ts")), seconds(event.at("dur"))});
  return trace;
}

}  // namespace

std::string pack_inputs(const runtime::Manifest& manifest, const RunRequest& request, Progress& progress) {
  const std::vector<Input> inputs =
      prepare_inputs(manifest.inputs, request.inputs, request.fill_mode, progress, request.input_shapes);
  std::vector<std::string> files(inputs.size());
  std::vector<runtime::ZipMember> members;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const runtime::TensorInfo& tensor = manifest.inputs[i];
    files[i] =
        runtime::npy_header(tensor.dtype, inputs[i].shape).append(as_text({nullptr, inputs[i].view()}));
    members.push_back({tensor.name + std::string(runtime::kNpySuffix), std::as_bytes(std::span(files[i]))});
  }
  return runtime::make_zip(members);  // write_npz takes only ASCII names
}

bool unpack(const Reply& reply, const RunRequest& request, RunResult& result) {
  try {
    const Json report = Json::parse(reply.report);
    unpack_report(report, request, result);
    result.trace = unpack_trace(report, reply.chrome_trace);
    if (!unpack_outputs(reply.outputs, result)) return false;
  } catch (const Json::exception&) {
    return false;
  } catch (const runtime::Error&) {
    return false;
  }
  const size_t steps = result.manifest.steps.size();
  const auto is_known = [&](const runtime::StepCall& call) { return static_cast<size_t>(call.step) < steps; };
  return result.times_ms.empty() != request.time && result.profile.size() == (request.profile ? steps : 0) &&
         std::ranges::all_of(result.trace, is_known);
}

}  // namespace ingot::driver::remote

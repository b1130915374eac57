#include "driver/micro/run.h"

#include "driver/caller.h"
#include "driver/micro/client.h"
#include "driver/micro/micro.h"
#include "driver/micro/platforms.h"
#include "runtime/format.h"
#include "runtime/stopwatch.h"
#include "support/error.h"
#include "support/text.h"

namespace ingot::driver::micro {
namespace {

using std::chrono::seconds;

const ProjectModel& choose_model(const Project& project, const std::string& given) {
  Words known;
  for (const auto& entry : project.models) known.push_back(entry.first);
  if (given.empty() && known.size() != 1)
    refuse("the project has the models {}; choose one with --module-name", fmt::join(known, ", "));
  const std::string name = given.empty() ? known[0] : package::mlf::module_name(given);
  if (!project.models.contains(name))
    refuse("the project has no model '{}', only {}", name, fmt::join(known, ", "));
  return project.models.at(name);
}

class Session {
 public:
  Session(const RunRequest& request, const Project& project, Progress& progress)
      : request_(request),
        project_(project),
        progress_(progress),
        model_(choose_model(project, request.module_name)),
        manifest_(runtime::parse_manifest(as_text(map_file(project.folder / model_.manifest)))) {}
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  // Zephyr's QEMU is no child of ingot's, and outlives its input, but quits on Ctrl-A x.
  ~Session() {
    if (!channel_ || baud_ > 0) return;
    std::string_view quit = "\001x";
    channel_->exchange(quit, Channel::Clock::now());
    channel_->end_input();
    channel_->finish(seconds(1));
  }

  RunResult run() {
    const auto inputs = prepare_inputs(manifest_.inputs, request_.inputs, request_.fill_mode, progress_,
                                       request_.input_shapes);
    for (size_t i = 0; i < inputs.size(); ++i)
      inputs_.append(reinterpret_cast<const char*>(inputs[i].data()), manifest_.inputs[i].bytes);
    const runtime::Stopwatch stopwatch;
    connect();
    progress_.stage("running");
    call(INGOT_LOAD, 0, inputs_);
    infer(1);
    RunResult result{.manifest = manifest_, .threads = 1, .load_ms = stopwatch.milliseconds()};
    result.outputs = fetch_outputs();
    if (!request_.time) return result;
    progress_.stage("timing", request_.repeat);
    for (int i = 0; i < request_.repeat; ++i) {
      result.times_ms.push_back(sample_ms() / request_.number);
      progress_.advance();
    }
    return result;
  }

 private:
  void connect() {
    seconds limit(request_.timeout_seconds);
    if (const std::string port = option(project_, "port"); !port.empty()) {
      baud_ = std::stoi(option(project_, "baud"));
      channel_.emplace(port, baud_);
      limit = std::min(limit, seconds(10));  // enough for a board to start
    } else {
      const Words simulator = find_platform(project_.platform).simulator(project_);
      if (simulator.empty()) refuse("the board's serial port is not known; give --project-option port=...");
      build(project_, {.is_quiet = true}, progress_);
      channel_.emplace(simulator, project_.folder);
    }
    progress_.stage("connecting");
    client_.emplace(*channel_, model_.fingerprint).connect(limit);
  }

  Client::Reply call(uint32_t command, int inferences = 0, std::string_view tensors = {},
                     size_t reply_bytes = 0) {
    constexpr int64_t kMostBitsInByte = 20;  // if it is escaped
    const int64_t sending =
        baud_ > 0 ? kMostBitsInByte * (std::ssize(tensors) + int64_t(reply_bytes)) / baud_ : 0;
    const int64_t running = int64_t{std::max(inferences, 1)} * request_.timeout_seconds;
    return client_->call(command, inferences, tensors, reply_bytes,
                         seconds(std::min<int64_t>(sending + running, INT32_MAX)));
  }

  /// Returns the milliseconds that they took.
  double infer(int inferences) {
    const ingot_reply reply = call(INGOT_RUN, inferences).head;
    if (reply.status != 0)
      refuse("it cannot run on these inputs: {}", describe_status(manifest_, reply.status));
    return 1e3 * static_cast<double>(reply.ticks) / static_cast<double>(reply.ticks_per_second);
  }

  double sample_ms() {
    call(INGOT_RESET);
    if (!model_.overwrites_inputs) return infer(request_.number);
    double total = 0;
    for (int i = 0; i < request_.number; ++i) {
      call(INGOT_LOAD, 0, inputs_);
      total += infer(1);
    }
    return total;
  }

  std::vector<Array> fetch_outputs() {
    size_t total = 0;
    for (const runtime::TensorInfo& tensor : manifest_.outputs) total += tensor.bytes;
    const Bytes bytes = Bytes::own(call(INGOT_FETCH, 0, {}, total).tensors);
    std::vector<Array> outputs;
    for (size_t offset = 0; const runtime::TensorInfo& tensor : manifest_.outputs) {
      outputs.push_back({fmt::format("output_{}", outputs.size()), tensor.dtype, tensor.shape,
                         bytes.slice(offset, tensor.bytes)});
      offset += tensor.bytes;
    }
    return outputs;
  }

  const RunRequest& request_;
  const Project& project_;
  Progress& progress_;
  const ProjectModel& model_;
  runtime::Manifest manifest_;
  std::string inputs_;
  int baud_ = 0;  ///< of a serial port
  std::optional<Channel> channel_;
  std::optional<Client> client_;
};

}  // namespace

RunResult run_project(const RunRequest& request, Progress& progress) {
  if (request.profile || !request.trace.empty())
    refuse("--device micro times whole inferences; to profile, run the archive with --device qemu");
  const Project project = open({.folder = request.package, .options = request.project_options}, progress);
  return Session(request, project, progress).run();
}

}  // namespace ingot::driver::micro

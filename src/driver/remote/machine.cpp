// The other machine runs `ingot-run` or `ingot run`, which share their flags and the keys of their JSON.
// Inputs are checked, converted and filled here, so they are the same as in a local run.
#include "driver/remote/machine.h"

#include <sys/utsname.h>

#include <algorithm>
#include <cerrno>

#include "driver/remote/exchange.h"
#include "package/mlf/archive.h"
#include "support/process.h"
#include "support/text.h"

namespace ingot::driver::remote {
namespace {

constexpr const char* kCompiler = "ingot";
constexpr const char* kRunner = "ingot-run";
// Packages keep their own names, for the sake of messages, and so have a folder to themselves.
constexpr const char* kSentRunner = "../ingot-run";
constexpr const char* kInputs = "../inputs.npz";
constexpr const char* kOutputs = "../outputs.npz";
constexpr const char* kTrace = "../trace.json";

std::optional<std::filesystem::path> own_runner() {
  const std::filesystem::path program = find_program(program_invocation_name).value_or("");
  const auto beside = find_program(program.parent_path() / kRunner);
  return beside ? beside : find_program(kRunner);
}

std::string this_machine() {
  utsname names{};
  uname(&names);
  return fmt::format("{} {}", names.sysname, names.machine);
}

Words measuring_flags(const RunRequest& request) {
  // --json always times, so it gets no more samples than are needed.
  const bool repeats = request.time || request.repeat > runtime::kLeastProfileSamples;
  Words flags = {"--json", fmt::format("--repeat={}", repeats ? request.repeat : 1),
                 fmt::format("--number={}", request.number)};
  if (request.threads > 0) flags.push_back(fmt::format("--threads={}", request.threads));
  if (request.profile || !request.trace.empty()) flags.emplace_back("--profile");
  return flags;
}

}  // namespace

RunResult Machine::run(const RunRequest& request, Progress& progress, TimeLimit limit) {
  const Bytes package = map_file(request.package);
  refuse_placeholder(request.package, package);
  const bool is_archive = package::mlf::is_archive(package);
  RunResult result;
  result.manifest =
      is_archive ? package::mlf::find_module(package::mlf::read_archive(request.package), request.module_name)
                       .manifest
                 : runtime::Package(request.package).manifest();
  const std::string inputs = pack_inputs(result.manifest, request, progress);

  Link& far = link(progress);
  if (!is_archive && address_.device == "cpu") check_architecture(request, result.manifest);
  Words command = {find_runner(result.manifest, is_archive)};
  const bool is_compiler = command[0] == kCompiler;
  if (is_compiler) {
    command = command + Words{"run", "--device=" + address_.device,
                              fmt::format("--timeout={}", request.timeout_seconds)};
    if (!request.module_name.empty()) command.push_back("--module-name=" + request.module_name);
    if (!request.trace.empty()) command = command + Words{"--trace", kTrace};
  }
  const std::string name = "./" + request.package.filename().string();
  command = command + measuring_flags(request) + Words{"--outputs", kOutputs, name};

  progress.stage("sending to " + address_.name);
  far.put(name, as_text(package));
  if (!result.manifest.inputs.empty()) {
    far.put(kInputs, inputs);
    command = command + Words{"--inputs", kInputs};
  }
  progress.stage("running on " + address_.name);
  const std::string report = execute(command, progress, limit);
  const Reply reply{report, far.get(kOutputs), is_compiler && !request.trace.empty() ? far.get(kTrace) : ""};
  if (!unpack(reply, request, result))
    refuse("cannot read the results from {}; install this version of ingot there", address_.name);
  return result;
}

Link& Machine::link(Progress& progress) {
  if (link_) return *link_;
  progress.stage("");  // its line would overwrite a question that ssh asks
  link_ = std::make_unique<Link>(address_);
  programs_.clear();
  for (const std::string& line : link_->messages()) progress.notice(line);
  return *link_;
}

void Machine::check_architecture(const RunRequest& request, const runtime::Manifest& manifest) const {
  const std::string& machine = link_->machine();
  if (machine == "Linux " + manifest.triple.substr(0, manifest.triple.find('-'))) return;
  const bool has_target = machine == "Linux x86_64" || machine == "Linux aarch64";
  refuse("{} was compiled for {}, but {} is {}; compile with {}", request.package.filename().string(),
         manifest.triple, address_.name, machine,
         has_target ? fmt::format("--target 'llvm -mtriple={}-linux-gnu'", split(machine, ' ').back())
                    : "--target c");
}

std::string Machine::find_runner(const runtime::Manifest& manifest, bool is_archive) {
  const bool needs_compiler = is_archive || address_.device != "cpu";
  if (!needs_compiler && has(kRunner)) return kRunner;
  if (has(kCompiler)) return kCompiler;
  if (needs_compiler) {
    refuse(
        "{} has no `ingot` on its PATH, which {} needs; install it there, or name its folder with "
        "?path=FOLDER",
        address_.name,
        is_archive ? "an archive for '" + manifest.target + "'" : "the device " + address_.device);
  }
  if (!programs_[kSentRunner]) send_runner();
  return kSentRunner;
}

bool Machine::has(const std::string& program) {
  if (!programs_.contains(program)) programs_[program] = link_->ask({program, "--version"}).status == 0;
  return programs_[program];
}

void Machine::send_runner() {
  const auto give_up = [&](const std::string& why) {
    refuse(
        "{} has neither `ingot-run` nor `ingot` on its PATH, and {}; install the runtime there, or name its "
        "folder with ?path=FOLDER",
        address_.name, why);
  };
  const std::optional<std::filesystem::path> runner = own_runner();
  if (link_->machine() != this_machine()) give_up("it is " + link_->machine() + ", unlike this machine");
  if (!runner) return give_up("this machine has no `ingot-run` to send");
  link_->put(kSentRunner, as_text(map_file(*runner)));
  link_->ask({"chmod", "u+x", kSentRunner});
  const Link::Answer answer = link_->ask({kSentRunner, "--version"});
  if (answer.status != 0)
    give_up(fmt::format("this machine's does not start there ({})",
                        fmt::join(split(answer.messages, '\n'), "; ")));
  programs_[kSentRunner] = true;
}

std::string Machine::execute(const Words& command, Progress& progress, TimeLimit limit) {
  Link::Answer answer;
  try {
    answer = link_->ask(command, limit);
  } catch (const UserError&) {
    link_.reset();  // which ends the program
    throw;
  }
  Words complaints;
  for (const std::string& line : split(answer.messages, '\n')) {
    constexpr std::string_view kNote = "Note: ";
    constexpr std::string_view kError = "Error: ";
    if (line.starts_with(kNote)) {
      progress.notice(line.substr(kNote.size()));
    } else {
      complaints.push_back(line.substr(line.starts_with(kError) ? kError.size() : 0));
    }
  }
  if (answer.status == 0) return std::move(answer.output);
  constexpr int kRefusalStatus = 4;
  if (answer.status != kRefusalStatus)
    complaints.insert(complaints.begin(), fmt::format("{} ended with status {}", command[0], answer.status));
  refuse("on {}: {}", address_.name, fmt::join(complaints, "\n"));
}

}  // namespace ingot::driver::remote

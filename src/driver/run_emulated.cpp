#include "driver/run_emulated.h"

#include <algorithm>
#include <fstream>
#include <utility>

#include "driver/glue.h"
#include "driver/tools.h"
#include "emit/native/link.h"
#include "emit/native/native.h"
#include "ingot/abi.h"
#include "runtime/format.h"
#include "runtime/shapes.h"
#include "runtime/stopwatch.h"
#include "runtime/tar_index.h"
#include "support/error.h"
#include "support/process.h"
#include "target/configuration.h"

namespace ingot::driver {
namespace {

constexpr int64_t kWord = sizeof(int64_t);

/// The start of the loader's memory. The offset of each input and each output follows.
struct Job {
  int64_t status = 0;
  int64_t pointer_count = 0;  ///< of the offsets from `entry` on
  int64_t samples = 0;
  int64_t number = 0;
  int64_t saved_slots = 0;

  int64_t entry = 0;
  int64_t weights = 0;
  int64_t workspace = 0;
  int64_t scratch = 0;
  int64_t dimensions = 0;
  int64_t slots = 0;        ///< an address and a capacity for each
  int64_t nanoseconds = 0;  ///< of the first inference, then of each sample
  int64_t inputs = 0;
  int64_t outputs = 0;
  int64_t state = 0;
  int64_t state_mark = 0;  ///< its last byte
};

/// Lays out a file whose parts each start a page. The rest is holes, so a large workspace costs no writing.
class Memory {
 public:
  int64_t reserve(int64_t bytes) {
    constexpr int64_t kPage = 4096;
    return std::exchange(end_, end_ + (bytes / kPage + 1) * kPage);
  }

  int64_t add(std::span<const std::byte> contents) {
    const int64_t offset = reserve(std::ssize(contents));
    put(offset, contents);
    return offset;
  }

  /// `contents` must last until `save`.
  void put(int64_t offset, std::span<const std::byte> contents) { parts_.emplace_back(offset, contents); }

  void save(const std::filesystem::path& path) const {
    std::ofstream file(path, std::ios::binary);
    for (const auto& [offset, contents] : parts_) {
      file.seekp(offset).write(reinterpret_cast<const char*>(contents.data()), std::ssize(contents));
    }
    file.seekp(end_).put(0);
    file.close();
    if (!file) refuse("cannot write {}; set TMPDIR to a folder with room", path.string());
  }

 private:
  std::vector<std::pair<int64_t, std::span<const std::byte>>> parts_;
  int64_t end_ = 0;
};

std::vector<int64_t> words_at(const Bytes& memory, int64_t offset, size_t count) {
  std::vector<int64_t> words(count);
  std::ranges::copy(memory.slice(offset, count * kWord).view(),
                    std::as_writable_bytes(std::span(words)).begin());
  return words;
}

class Emulation {
 public:
  Emulation(const RunRequest& request, const runtime::Manifest& manifest, Progress& progress)
      : request_(request),
        manifest_(manifest),
        progress_(progress),
        package_(map_file(request.package)),
        members_(runtime::index_tar(package_.view())),
        job_{.samples = request.time ? request.repeat : 0,
             .number = request.number,
             .saved_slots = is_vm() ? std::ssize(manifest.outputs) : 0} {}

  RunResult run(const std::vector<Input>& inputs) {
    const std::string emulator = find_tool({"qemu-aarch64", "qemu-user"});
    const runtime::Stopwatch stopwatch;
    write_loader();
    write_memory(inputs);
    const double preparing_ms = stopwatch.milliseconds();

    progress_.stage("running under QEMU");
    // A core with nothing beyond the package's features, so that any other instruction would show.
    const char* core = manifest_.features.empty() ? "cortex-a53" : "max";
    const std::string failure = run_program({emulator, "-cpu", core, "./loader"}, folder_.path()).failure;
    if (!failure.empty()) refuse("it failed under {}: {}", emulator, failure);
    RunResult result = read_results();
    result.load_ms += preparing_ms;
    return result;
  }

 private:
  bool is_vm() const { return manifest_.executor == "vm"; }

  Bytes intact_member(std::string_view name) const {
    const auto member = members_.find(name);
    if (member == members_.end()) refuse("it has no {}; compile it again with --executor aot", name);
    runtime::Checksum checksum;
    checksum.add(member->second);
    const Bytes all(nullptr, members_.find(runtime::kChecksumsMember)->second);
    if (as_text(all).find(checksum.line(name)) == std::string_view::npos) {
      refuse("its {} is damaged; compile it again", name);
    }
    return {nullptr, member->second};
  }

  void write_loader() const {
    const target::Target target = target::configure({.target = "llvm -mtriple=aarch64-linux-gnu"}).target;
    const Bytes program = emit::link_program(emit::compile_glue(glue_files().at("loader.ll"), target));
    folder_.write({{"loader", std::string(as_text(program))}});
    permissions(folder_.path() / "loader", std::filesystem::perms::owner_all);
  }

  std::vector<int64_t> dimensions_of(const std::vector<Input>& inputs) const {
    std::vector<int64_t> dimensions(manifest_.symbols.size());
    std::ranges::transform(manifest_.symbols, dimensions.begin(), [&](const std::string& symbol) {
      return runtime::size_of_dimension(symbol, manifest_.inputs, views_of(inputs));
    });
    for (const runtime::TensorInfo& output : manifest_.outputs) {
      dimensions.insert(dimensions.end(), output.shape.begin(), output.shape.end());
    }
    return dimensions;
  }

  void write_memory(const std::vector<Input>& inputs) {
    if (members_.contains(runtime::kExternsMember))
      refuse("the emulator cannot load the libraries of custom operators; run it on an AArch64 machine");
    const emit::Image image = emit::load_image(intact_member(runtime::kLibraryMember), INGOT_ENTRY_SYMBOL);
    const std::vector<int64_t> dimensions = dimensions_of(inputs);
    Memory memory;
    job_.inputs = sizeof job_;
    job_.outputs = job_.inputs + std::ssize(inputs) * kWord;
    const int64_t end = job_.outputs + std::ssize(manifest_.outputs) * kWord;
    job_.pointer_count = (end - static_cast<int64_t>(offsetof(Job, entry))) / kWord;
    memory.put(memory.reserve(end), std::as_bytes(std::span(&job_, 1)));
    job_.entry = memory.add(std::as_bytes(std::span(image.bytes))) + image.entry;
    job_.weights = memory.add(intact_member(runtime::kWeightsMember).view());
    job_.workspace = memory.reserve(manifest_.workspace_bytes);
    job_.scratch = memory.reserve(manifest_.scratch_bytes);
    job_.state = memory.reserve(manifest_.state_bytes);
    job_.state_mark = job_.state + std::max<int64_t>(manifest_.state_bytes - 1, 0);
    job_.dimensions = memory.add(std::as_bytes(std::span(dimensions)));
    job_.slots = memory.reserve(2 * kWord * std::max(manifest_.slots, job_.saved_slots));
    job_.nanoseconds = memory.reserve(kWord * (1 + job_.samples));
    for (const Input& input : inputs) ports_.push_back(memory.add(input.view()));
    for (const runtime::TensorInfo& output : manifest_.outputs) {
      ports_.push_back(memory.reserve(is_vm() ? 0 : output.bytes));
    }
    memory.put(job_.inputs, std::as_bytes(std::span(ports_)));
    memory.save(folder_.path() / "memory");
  }

  std::vector<Array> read_outputs(const Bytes& memory) const {
    const Bytes source = is_vm() ? map_file(folder_.path() / "slots") : memory;
    const std::vector<int64_t> slots = words_at(memory, job_.slots, 2 * job_.saved_slots);
    int64_t next_slot = 0;
    int64_t next_shape = job_.dimensions + std::ssize(manifest_.symbols) * kWord;
    std::vector<Array> arrays;
    for (const runtime::TensorInfo& output : manifest_.outputs) {
      const size_t index = arrays.size();
      const std::vector<int64_t> shape = words_at(memory, next_shape, output.shape.size());
      next_shape += std::ssize(shape) * kWord;
      const int64_t offset = is_vm() ? std::exchange(next_slot, next_slot + slots[2 * index + 1])
                                     : ports_[manifest_.inputs.size() + index];
      const size_t bytes = byte_count(output.dtype, shape);
      INGOT_CHECK(offset + bytes <= source.size());
      arrays.push_back({fmt::format("output_{}", index), output.dtype, shape, source.slice(offset, bytes)});
    }
    return arrays;
  }

  RunResult read_results() const {
    const Bytes memory = map_file(folder_.path() / "memory");
    if (const int64_t status = words_at(memory, offsetof(Job, status), 1)[0]; status != 0) {
      refuse("it cannot run on these inputs: {}", manifest_.errors.at(status - 1));
    }
    const std::vector<int64_t> nanoseconds = words_at(memory, job_.nanoseconds, 1 + job_.samples);
    RunResult result{.manifest = manifest_,
                     .threads = 1,
                     .outputs = read_outputs(memory),
                     .load_ms = static_cast<double>(nanoseconds[0]) / 1e6};
    for (const int64_t sample : std::span(nanoseconds).subspan(1)) {
      result.times_ms.push_back(static_cast<double>(sample) / 1e6 / request_.number);
    }
    return result;
  }

  const RunRequest& request_;
  const runtime::Manifest& manifest_;
  Progress& progress_;
  Bytes package_;
  runtime::TarIndex members_;
  Job job_;
  std::vector<int64_t> ports_;  ///< the offsets of the inputs, then of the outputs
  TemporaryFolder folder_;
};

}  // namespace

RunResult run_emulated(const RunRequest& request, const runtime::Manifest& manifest, Progress& progress) {
  if (!manifest.triple.starts_with("aarch64")) {
    refuse(
        "{} is code for {}; use --device cpu, or compile for QEMU with --target 'llvm "
        "-mtriple=aarch64-linux-gnu' or --target c",
        request.package.string(), manifest.triple);
  }
  if (request.profile || !request.trace.empty()) {
    refuse("QEMU's times say nothing about a kernel's; profile {} on an AArch64 machine",
           request.package.string());
  }
  const std::vector<Input> inputs =
      prepare_inputs(manifest.inputs, request.inputs, request.fill_mode, progress, request.input_shapes);
  if (request.time) progress.notice("these are QEMU's times, which say nothing about a real core's");
  try {
    return Emulation(request, manifest, progress).run(inputs);
  } catch (const UserError& error) {
    refuse("{}: {}", request.package.string(), error.what());
  }
}

}  // namespace ingot::driver

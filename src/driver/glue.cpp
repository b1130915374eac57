// Writes what runtime/glue/library.ll leaves to each model.
#include "driver/glue.h"

#include <fmt/format.h>

#include "emit/native/exports.h"
#include "ingot/abi.h"
#include "memory/placement.h"
#include "runtime/cpu_features.h"

namespace ingot::driver {
namespace {

int64_t aligned(int64_t bytes) { return memory::round_up(bytes, INGOT_ALIGNMENT); }

/// A function of one block. Its values are numbered, and the structs that it touches have 8-byte members.
class StraightFunction {
 public:
  std::string value(const std::string& instruction) {
    std::string name = fmt::format("%v{}", values_++);
    body_ += fmt::format("  {} = {}\n", name, instruction);
    return name;
  }

  std::string load(std::string_view array, size_t index) {
    return value("load i64, ptr " + word(array, index));
  }

  void store(const std::string& number, std::string_view array, size_t index) {
    const std::string place = word(array, index);
    body_ += fmt::format("  store i64 {}, ptr {}\n", number, place);
  }

  void require(const std::string& instruction) {
    result_ = value(fmt::format("and i1 {}, {}", result_, value(instruction)));
  }

  /// It returns whether all that was required holds.
  std::string as_test(std::string_view head) const {
    return fmt::format("define internal i1 {} {{\n{}  ret i1 {}\n}}\n", head, body_, result_);
  }

  std::string as_procedure(std::string_view head) const {
    return fmt::format("define internal void {} {{\n{}  ret void\n}}\n", head, body_);
  }

 private:
  std::string word(std::string_view array, size_t index) {
    return value(fmt::format("getelementptr i64, ptr {}, i64 {}", array, index));
  }

  std::string body_;
  std::string result_ = "true";
  int values_ = 0;
};

std::string cpu_test(const target::Target& target) {
  StraightFunction test;
  for (const runtime::X86Feature& feature : runtime::kX86Features) {
    if (!target.has(feature.name)) continue;
    test.require(fmt::format("call i1 @cpu_has(i32 {}, i32 {}, i32 {}, i32 {}, i32 {})", feature.leaf,
                             feature.subleaf, static_cast<int>(feature.word), feature.bit,
                             feature.saved_state));
  }
  for (const runtime::ArmFeature& feature : runtime::kArmFeatures) {
    if (target.has(feature.name))
      test.require(fmt::format("call i1 @cpu_has(i64 {})", feature.register_field));
  }
  return glue_files().at(target.is_x86() ? "cpu_x86_64.ll" : "cpu_aarch64.ll") +
         test.as_test("@cpu_suffices()");
}

/// Between the `dimensions` of ingot/abi.h and the members that follow the pointers in the header's structs.
std::string shape_functions(const runtime::Manifest& manifest) {
  StraightFunction take;
  size_t dimension = 0;
  for (; dimension < manifest.symbols.size(); ++dimension) {
    const runtime::OpenDimension range = package::mlf::range_of_symbol(manifest, dimension);
    const std::string size = take.load("%inputs", manifest.inputs.size() + dimension);
    take.require(fmt::format("icmp sge i64 {}, {}", size, range.min));
    take.require(fmt::format("icmp sle i64 {}, {}", size, range.max));
    take.store(size, "%dimensions", dimension);
  }
  StraightFunction give;
  size_t member = manifest.outputs.size();
  for (const runtime::TensorInfo& output : manifest.outputs) {
    for (const int64_t size : output.shape) {
      take.store(std::to_string(size), "%dimensions", dimension);
      if (!output.open_dimensions.empty())
        give.store(give.load("%dimensions", dimension), "%outputs", member++);
      ++dimension;
    }
  }
  return fmt::format("@dimension_count = private constant i64 {}\n", dimension) +
         take.as_test("@take_sizes(ptr %inputs, ptr %dimensions)") +
         give.as_procedure("@give_shapes(ptr %dimensions, ptr %outputs)");
}

std::string message_table(const std::vector<std::string>& messages) {
  std::string text;
  std::vector<std::string> names;
  for (const std::string& message : messages) {
    names.push_back(fmt::format("@message{}", names.size()));
    text += fmt::format("{} = private constant [{} x i8] c\"", names.back(), message.size() + 1);
    for (const char letter : message) text += fmt::format("\\{:02X}", static_cast<unsigned char>(letter));
    text += "\\00\"\n";
  }
  return text + fmt::format(
                    "@messages = private constant [{0} x ptr] [ptr {1}]\n"
                    "@message_count = private constant i32 {0}\n",
                    names.size(), fmt::join(names, ", ptr "));
}

}  // namespace

std::vector<std::string> status_messages(const runtime::Manifest& manifest) {
  std::vector<std::string> messages = {
      "the size of an open dimension is outside the range that the model was compiled for",
      fmt::format("this CPU lacks a feature that the target '{}' has; compile the model for this CPU",
                  manifest.target),
      "success"};
  messages.insert(messages.end(), manifest.errors.begin(), manifest.errors.end());
  messages.emplace_back("unknown status");
  return messages;
}

WorkspaceLayout::WorkspaceLayout(const runtime::Manifest& manifest)
    : tensor_bytes(aligned(manifest.workspace_bytes)), scratch_bytes(aligned(manifest.scratch_bytes)) {}

int64_t WorkspaceLayout::bytes_for_one_thread() const {
  return INGOT_ALIGNMENT + tensor_bytes + scratch_bytes;
}

// On x86-64, linkers keep "large" data out of the 2 GiB that code reaches by short addresses.
std::string weight_section(const target::Target& target) {
  return target.is_x86() ? ".lrodata.weights" : ".rodata.weights";
}

std::string library_glue(const runtime::Manifest& manifest, const std::string& module_name,
                         const target::Target& target) {
  const WorkspaceLayout layout(manifest);
  const std::string memory = fmt::format(
      "@weights = private constant i8 0, section \"{0}\", code_model \"large\", align {1}\n"
      "@workspace = internal global [{2} x i8] zeroinitializer, code_model \"large\", align {1}\n"
      "@state = internal global [{5} x i8] zeroinitializer, align {1}\n"
      "@workspace_bytes = private constant i64 {3}\n"
      "@scratch_bytes = private constant i64 {4}\n",
      weight_section(target), INGOT_ALIGNMENT, layout.bytes_for_one_thread(), layout.tensor_bytes,
      layout.scratch_bytes, manifest.state_bytes);
  std::string interface = glue_files().at("library.ll");
  constexpr std::string_view kPlaceholder = "@MODEL_";
  for (size_t at = 0; (at = interface.find(kPlaceholder, at)) != std::string::npos;) {
    interface.replace(at, kPlaceholder.size(), "@" + package::mlf::prefix_of(module_name));
  }
  if (manifest.state_bytes > 0)
    interface += emit::define_reset(package::mlf::prefix_of(module_name) + "reset", manifest.state_bytes);
  return interface + memory + cpu_test(target) + shape_functions(manifest) +
         message_table(status_messages(manifest));
}

}  // namespace ingot::driver

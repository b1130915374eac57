#include "target/registry.h"

#include <algorithm>

#include "support/error.h"
#include "support/text.h"

namespace ingot::target {
namespace {

using List = std::vector<std::string>;

// What TVM has and ingot lacks, with the nearest way that works.
struct Absent {
  Category category;
  List names;
  std::string remedy;
};

const std::vector<Absent>& absent_kinds() {
  static const std::vector<Absent> table = {
      {Category::Target, {"stackvm"}, "use --target llvm for native code, or --target c for C source"},
      {Category::Target,
       {"cuda", "nvptx", "rocm", "opencl", "metal", "vulkan", "webgpu", "hexagon"},
       "use --target llvm to run on the CPU"},
      {Category::Target, {"ethos-u"}, "use --target c, which runs every operator on the Cortex-M core"},
      {Category::Target,
       {"ethos-n", "compute-library", "bnns", "vitis-ai", "clml", "mrvl"},
       "use --target llvm alone, which gives every operator to ingot's own kernels"},
  };
  return table;
}

[[noreturn]] void refuse_absent(const Absent& absent, std::string_view name) {
  refuse("ingot has no {} '{}'; {}", name_of(absent.category), name, absent.remedy);
}

std::string flag_prefix(Category category, std::string_view kind) {
  return fmt::format("{}-{}-", name_of(category), kind);
}

Value parse(const Option& option, std::string_view text) {
  const auto reject = [&](const std::string& expected) {
    refuse("'{}' is not a value of {}, which takes {}", text, option.name, expected);
  };
  const std::optional<int64_t> integer = parse_integer(text);
  if (std::holds_alternative<bool>(option.default_value)) {
    const std::string word = lower_case(text);
    if (!integer && word != "true" && word != "false") reject("true, false, 1 or 0");
    return integer ? *integer != 0 : word == "true";
  }
  if (std::holds_alternative<int64_t>(option.default_value)) {
    if (!integer) reject("an integer");
    if (*integer < option.minimum) reject(fmt::format("an integer from {} up", option.minimum));
    return *integer;
  }
  if (std::holds_alternative<List>(option.default_value)) return split(text, ',');
  if (!option.choices.empty() && std::ranges::count(option.choices, text) == 0) {
    reject(fmt::to_string(fmt::join(option.choices, " or ")));
  }
  return std::string(text);
}

Option without_effect(std::string name, Value default_value, List choices = {}) {
  return {.name = std::move(name),
          .default_value = std::move(default_value),
          .help = "accepted from TVM's command lines; no effect",
          .choices = std::move(choices),
          .has_effect = false};
}

/// A target's own options, then those that each of TVM's targets has, then its other idle ones.
std::vector<Option> target_options(std::vector<Option> options, const std::vector<Option>& idle = {}) {
  options.push_back(without_effect("keys", List{}));
  for (const char* name : {"tag", "device", "model"}) options.push_back(without_effect(name, std::string()));
  options.push_back(without_effect("libs", List{}));
  options.insert(options.end(), idle.begin(), idle.end());
  return options;
}

}  // namespace

const std::vector<Kind>& registry() {
  using std::string_literals::operator""s;
  static const std::vector<Kind> kinds = {
      {Category::Target, "llvm", "native code for Linux or Android, on x86-64 or AArch64",
       target_options(
           {
               {"mcpu", ""s,
                "the CPU, by LLVM's name, such as haswell; this machine's if no triple is named"},
               {"mattr", List{}, "features to add to the CPU's or take from them, such as +avx2,-avx512f"},
               {"mtriple", ""s, "the architecture and system, such as aarch64-linux-gnu"},
           },
           {
               without_effect("mfloat-abi", "hard"s, {"hard"}),
               without_effect("mabi", ""s),
               without_effect("cl-opt", List{}),
               without_effect("jit", ""s),
               without_effect("num-cores", int64_t{0}),
               without_effect("opt-level", int64_t{3}),
               without_effect("fast-math", false),
           })},
      {Category::Target, "c", "C99 source for microcontrollers, in Model Library Format",
       target_options({
           {"mcpu", ""s, "a Cortex-M core, such as cortex-m4"},
           {"march", ""s, "an architecture, such as rv32imc or armv7e-m"},
       })},
      {Category::Target,
       "cmsis-nn",
       "before c, as in 'cmsis-nn, c': ingot's own kernels for the core, without the library",
       {
           {"mcpu", ""s, "the core, if c names none"},
           {"mattr", List{}, "what the core lacks, such as +nomve"},
           without_effect("debug_last_error", false),
       }},
      {Category::Target,
       "dnnl",
       "before llvm, as in 'dnnl, llvm': float convolutions and matmuls go to oneDNN",
       {}},
      {Category::Executor,
       "aot",
       "the whole model as one native function, in a fixed workspace",
       {
           {"interface-api",
            "packed"s,
            "how the entry point takes its tensors; target c implies c",
            {"packed", "c"}},
           {"unpacked-api", false, "whether kernels take bare pointers; interface-api=c implies it"},
           {"workspace-byte-alignment",
            int64_t{16},
            "of each tensor in a workspace pool, for target c",
            {},
            1},
           {"constant-byte-alignment", int64_t{16}, "of each constant, for target c", {}, 1},
           {"link-params", false, "put the weights in the code; target c and runtime crt imply it"},
       }},
      {Category::Executor,
       "graph",
       "a table of kernel calls in TVM's formats, for fixed shapes without branches or loops",
       {{"link-params", false, "put the weights in the code, not in the .params file"}}},
      {Category::Executor,
       "vm",
       "one native function that sizes its memory at each run, for shapes without bounds",
       {}},
      {Category::Runtime,
       "cpp",
       "the C++ library that loads packages and runs them on threads",
       {{"system-lib", false,
         "for executor graph: register the kernels with a statically linked runtime of TVM's"}}},
      {Category::Runtime,
       "crt",
       "bare metal: Model Library Format, whose code needs no library",
       {{"system-lib", false,
         "list the packed functions in TVMSystemLibEntryPoint; executor graph implies it"}}},
      {Category::Pass,
       "passes",
       "options for --pass-config",
       {
           {"relay.FuseOps.max_depth",
            int64_t{256},
            "the most operators in a kernel; 1 turns fusion off",
            {},
            1},
           {"tir.disable_vectorize", false, "generate scalar code"},
           {"ingot.winograd", true, "use Winograd's algorithm for the convolutions where it is faster"},
           {"ingot.poor_configs", false, "start from the least value of each choice, to test the tuner"},
           {"tir.usmp.use_workspace_io", false,
            "for target c, place inputs and outputs in the workspace too"},
           without_effect("tir.usmp.enable", true),
           without_effect("tir.usmp.algorithm", "hill_climb"s,
                          {"greedy_by_size", "greedy_by_conflicts", "hill_climb"}),
           without_effect("tir.usmp.custom_algorithm", ""s),
           without_effect("tir.disable_storage_rewrite", false),
           without_effect("tir.disable_assert", false),
           without_effect("relay.FuseOps.link_params", false),
           without_effect("relay.remove_standalone_reshapes.enable", true),
           without_effect("relay.backend.use_auto_scheduler", false),
           without_effect("relay.backend.use_meta_schedule", false),
       }},
  };
  return kinds;
}

std::string_view name_of(Category category) {
  constexpr std::string_view kNames[] = {"target", "executor", "runtime", "pass"};
  return kNames[static_cast<int>(category)];
}

std::string_view type_name(const Value& value) {
  constexpr std::string_view kNames[] = {"bool", "int", "string", "list"};
  return kNames[value.index()];
}

std::string to_string(const Value& value) {
  return std::visit(
      []<class Type>(const Type& held) {
        if constexpr (std::is_same_v<Type, List>) {
          return fmt::to_string(fmt::join(held, ","));
        } else {
          return fmt::to_string(held);
        }
      },
      value);
}

std::string Kind::flag(const Option& option) const { return flag_prefix(category, name) + option.name; }

const Kind& find_kind(Category category, std::string_view name) {
  List known;
  for (const Kind& kind : registry()) {
    if (kind.category != category) continue;
    if (kind.name == name) return kind;
    known.push_back(kind.name);
  }
  for (const Absent& absent : absent_kinds()) {
    if (absent.category == category && std::ranges::count(absent.names, name) > 0)
      refuse_absent(absent, name);
  }
  refuse("unknown {} '{}'; {}", name_of(category), name, suggestion(name, known));
}

const Kind& pass_kind() { return find_kind(Category::Pass, "passes"); }

void refuse_flag_of_absent_kind(std::string_view flag) {
  for (const Absent& absent : absent_kinds()) {
    for (const std::string& name : absent.names) {
      if (flag.starts_with(flag_prefix(absent.category, name))) refuse_absent(absent, name);
    }
  }
}

Options::Options(const Kind& kind) : kind_(&kind) {
  for (const Option& option : kind.options) values_[option.name] = option.default_value;
}

void Options::set(const std::string& name, std::string_view text) {
  const auto option = std::ranges::find(kind_->options, name, &Option::name);
  if (option == kind_->options.end()) {
    List known;
    for (const Option& other : kind_->options) known.push_back(other.name);
    refuse("unknown {} option '{}'; {}", name_of(kind_->category), name, suggestion(name, known));
  }
  values_[name] = parse(*option, text);
  given_.insert(name);
}

}  // namespace ingot::target

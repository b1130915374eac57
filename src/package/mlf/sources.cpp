// The C around the emitted kernels and host program: entry points, the static workspace and the weights.
#include <algorithm>
#include <cstring>

#include "package/mlf/module.h"
#include "support/c_text.h"
#include "support/error.h"

namespace ingot::package::mlf {
namespace {

// Linker scripts written for microTVM name these sections.
constexpr std::string_view kPlacement = R"(#if defined(__GNUC__) && defined(__ELF__)
#define PLACED(name, alignment) __attribute__((section(name), aligned(alignment)))
#elif defined(__GNUC__)
#define PLACED(name, alignment) __attribute__((aligned(alignment)))
#else
#define PLACED(name, alignment) /* uint64_t is aligned enough for any element */
#endif
)";

constexpr std::string_view kPackedTypes = R"(
/* The layouts of DLTensor and TVMValue. */
struct tensor {
  uint8_t* data;
  int32_t device_type, device_id, rank, dtype;
  int64_t *shape, *strides;
  uint64_t byte_offset;
};
union value {
  int64_t integer;
  struct tensor* tensor;
};

static void* data_of(const void* args, int position) {
  const struct tensor* tensor = ((const union value*)args)[position].tensor;
  return tensor->data + tensor->byte_offset;
}
)";

constexpr std::string_view kPackedEntry = R"(
{head} {{
  if (num_args != {count}) return -1;
  struct {prefix}inputs inputs = {{{inputs}}};
  struct {prefix}outputs outputs = {{{outputs}}};
  (void)type_codes, (void)result, (void)result_code, (void)resource;
  return {prefix}run_with_workspace(&inputs, &outputs, {workspace});
}}
)";

constexpr std::string_view kSystemLib = R"(
/* The layouts of TVMFuncRegistry and TVMModule. The names follow their 16-bit count. */
typedef int32_t (*packed_function)(void*, int*, int, void*, int*, void*);
static const packed_function functions[] = {{
    {0}}};
static const char names[] = {{
    {1}}};
static const struct registry {{
  const char* names;
  const packed_function* functions;
}} registry = {{names, functions}};
static const struct TVMModule {{
  const struct registry* registry;
}} module = {{&registry}};

const struct TVMModule* TVMSystemLibEntryPoint(void);
const struct TVMModule* TVMSystemLibEntryPoint(void) {{ return &module; }}
)";

constexpr std::string_view kStaticState = R"(
/* An inference that finds the last byte 0 starts by giving the state its initial value. */
static uint64_t global_state[{}];

{} {{ ((uint8_t*)global_state)[sizeof global_state - 1] = 0; }}
)";

// A static program has no loader to fill the pointer in, so it starts at the runtime's function, if any.
constexpr std::string_view kFailure = R"(
#ifdef __GNUC__
#define WEAK __attribute__((weak))
#else
#define WEAK
#endif
WEAK void TVMAPISetLastError(const char* message);
extern void (*__TVMAPISetLastError)(const char* message);
WEAK void (*__TVMAPISetLastError)(const char* message) = TVMAPISetLastError;

static int32_t finish(int32_t status) {{
  static const char* const messages[] = {{
      "a packed function was not given its tensors: inputs, then outputs",{}
  }};
  if (status == 0) return 0;
  if (__TVMAPISetLastError) __TVMAPISetLastError(messages[status < 0 ? 0 : status]);
  return -1;
}}
)";

constexpr std::string_view kPackedStep = R"(
int32_t {0}(void*, int*, int, void*, int*, void*);
int32_t {0}(
    void* args, int* type_codes, int num_args, void* result, int* result_code, void* resource) {{
  (void)type_codes, (void)result, (void)result_code, (void)resource;
  if (num_args != {1}) return finish(-1);
  return finish(step_{2}({3}));
}}
)";

// The names are a list of characters, since C99's strings are too short.
std::string system_lib(std::vector<std::string> functions) {
  std::string names =
      fmt::format("(char){}, (char){},\n    ", functions.size() % 256, functions.size() / 256);
  for (const std::string& name : functions) names += fmt::format("'{}',0,\n    ", fmt::join(name, "','"));
  functions.emplace_back("0");
  return fmt::format(kSystemLib, fmt::join(functions, ",\n    "), names + "0");
}

int64_t words_of(const Pool& pool) { return (pool.bytes + 7) / 8; }

std::string constants_declaration(const Module& module) {
  return fmt::format("const uint64_t {}constants[{}]", prefix_of(module.name),
                     std::max<int64_t>(words_of(module.pools.front()), 1));
}

class EntryWriter {
 public:
  explicit EntryWriter(const Module& module)
      : module_(module),
        prefix_(prefix_of(module.name)),
        names_(names_of(module)),
        heads_(entry_points(module)) {}

  std::string write() const {
    std::string text;
    if (module_.pools.front().name.empty())
      text += fmt::format("\nextern {};\n", constants_declaration(module_));
    if (!module_.ports.empty()) {
      const size_t inputs = names_.inputs.size();
      text += map_function(heads_.map_inputs, "inputs", std::span(module_.ports).first(inputs));
      text += map_function(heads_.map_outputs, "outputs", std::span(module_.ports).subspan(inputs));
    }
    if (has_state())
      text += fmt::format(kStaticState, module_.manifest.state_bytes / sizeof(uint64_t), heads_.reset);
    if (!heads_.run_with_state.empty()) {
      return text + forwarding(heads_.run_with_state) +
             fmt::format("\n{} {{\n  return {}run_with_state({}workspace_pools, global_state);\n}}\n",
                         heads_.run, prefix_, module_.ports.empty() ? "inputs, outputs, " : "");
    }
    if (heads_.run_with_workspace.empty()) return text + forwarding(heads_.run);
    text += forwarding(heads_.run_with_workspace) + with_static_workspace();
    return module_.is_system_lib ? text + system_lib({prefix_ + "run"}) : text;
  }

 private:
  bool has_state() const { return module_.manifest.state_bytes > 0; }

  std::string pool(size_t index) const {
    const Pool& pool = module_.pools[index];
    const std::string own = pool.is_constant ? prefix_ + "constants" : "workspace";
    return fmt::format("({}uint8_t*){}", pool.is_constant ? "const " : "",
                       pool.name.empty() ? own : "workspace_pools->" + names_.pools[index]);
  }

  std::string address(const Place& place) const {
    return fmt::format("{} + {}", pool(place.pool), place.offset);
  }

  std::string map_function(const std::string& head, std::string_view role,
                           std::span<const Place> places) const {
    std::vector<std::string> addresses;
    for (const Place& place : places) addresses.push_back(address(place));
    if (places.empty()) addresses.emplace_back("workspace_pools");
    return fmt::format("\n{0} {{\n  struct {1}{2} {2} = {{{3}}};\n  return {2};\n}}\n", head, prefix_, role,
                       fmt::join(addresses, ", "));
  }

  std::string forwarding(const std::string& head) const {
    std::vector<std::string> arguments;
    arguments.reserve(names_.inputs.size() + names_.outputs.size() + module_.pools.size());
    for (const Place& place : module_.ports) arguments.push_back(address(place));
    if (module_.ports.empty()) {
      for (const std::string& name : names_.inputs) arguments.push_back("(uint8_t*)inputs->" + name);
      for (const std::string& name : names_.outputs) arguments.push_back("(uint8_t*)outputs->" + name);
    }
    for (size_t i = 0; i < module_.pools.size(); ++i) arguments.push_back(pool(i));
    if (has_state()) arguments.emplace_back("(uint8_t*)state");
    return fmt::format("\n{} {{\n{}  return run_model(\n      {});\n}}\n", head,
                       names_.inputs.empty() && module_.ports.empty() ? "  (void)inputs;\n" : "",
                       fmt::join(arguments, ",\n      "));
  }

  std::string with_static_workspace() const {
    const Pool& workspace = module_.pools.back();
    std::string memory = workspace.bytes > 0 ? "global_workspace" : "0";
    if (has_state()) memory += ", global_state";
    std::string text;
    if (workspace.bytes > 0) {
      text = fmt::format("\n{}\nstatic uint64_t global_workspace[{}] PLACED(\".bss.noinit.tvm\", {});\n",
                         kPlacement, words_of(workspace), workspace.alignment);
    }
    if (!module_.is_packed) {
      return text + fmt::format("\n{} {{\n  return {}run_with_workspace(inputs, outputs, {}{});\n}}\n",
                                heads_.run, prefix_,
                                module_.pools.front().name.empty() ? "" : "workspace_pools, ", memory);
    }
    int count = 0;
    const auto arguments = [&](const std::vector<std::string>& names) {
      std::vector<std::string> list(names.size());
      for (std::string& argument : list) argument = fmt::format("data_of(args, {})", count++);
      return names.empty() ? "0" : fmt::to_string(fmt::join(list, ", "));
    };
    const std::string inputs = arguments(names_.inputs);
    const std::string outputs = arguments(names_.outputs);
    text += kPackedTypes;
    return text + fmt::format(kPackedEntry, fmt::arg("head", heads_.run), fmt::arg("count", count),
                              fmt::arg("prefix", prefix_), fmt::arg("inputs", inputs),
                              fmt::arg("outputs", outputs), fmt::arg("workspace", memory));
  }

  const Module& module_;
  std::string prefix_;
  Names names_;
  EntryPoints heads_;
};

std::string packed_steps(const Module& module) {
  const bool is_linked = module.manifest.links_weights;
  std::string text = is_linked ? fmt::format("\nextern {};\n", constants_declaration(module)) : "";
  std::string messages;
  for (const std::string& error : module.manifest.errors) messages += "\n      " + c_string(error) + ",";
  if (!module.steps.empty()) text += std::string(kPackedTypes) + fmt::format(kFailure, messages);
  std::vector<std::string> names;
  for (const PackedStep& step : module.steps) {
    std::string arguments;
    for (size_t i = 0; i < step.tensors; ++i) arguments += fmt::format("data_of(args, {}), ", i);
    arguments += is_linked ? fmt::format("(const uint8_t*){}constants", prefix_of(module.name)) : "0";
    text += fmt::format(kPackedStep, step.name, step.tensors, names.size(), arguments);
    names.push_back(step.name);
  }
  return module.is_system_lib ? text + system_lib(names) : text;
}

// Compilers take time by the number of initialisers, so each holds eight bytes. C99's strings are too short.
std::string constants(const Module& module) {
  constexpr size_t kWordsInLine = 5;
  std::string text = R"(#include <stdint.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "The weights are little-endian."
#endif

)";
  if (!module.manifest.links_weights)
    return text + "/* They are in the .params file. */\ntypedef int no_weights_here;\n";
  const Pool& pool = module.pools.front();
  if (!pool.name.empty())
    return text + "/* They are in the constant pools. */\ntypedef int no_weights_here;\n";
  text += fmt::format("{0}\nextern {1};\n{1} PLACED(\".rodata.tvm\", {2}) = {{", kPlacement,
                      constants_declaration(module), pool.alignment);
  std::vector<uint64_t> words(std::max<int64_t>(words_of(pool), 1));
  std::memcpy(words.data(), bytes_of(pool).data(), pool.bytes);
  for (size_t i = 0; i < words.size(); ++i) {
    fmt::format_to(std::back_inserter(text), "{}{:#018x},", i % kWordsInLine == 0 ? "\n  " : " ", words[i]);
  }
  return text + "\n};\n";
}

}  // namespace

std::string bytes_of(const Pool& pool) {
  std::string bytes(pool.bytes, '\0');
  for (const WeightPiece& piece : pool.weights) {
    INGOT_CHECK(piece.offset + std::ssize(piece.data.view()) <= pool.bytes);
    std::ranges::copy(as_text(piece.data), bytes.begin() + piece.offset);
  }
  return bytes;
}

std::vector<std::string> sources(const Module& module) {
  const auto title = [&](std::string_view part) {
    return c_comment(fmt::format("Generated by ingot: {} of the model '{}'.", part, module.name)) + "\n";
  };
  const std::string host =
      module.graph_files
          ? title("the packed functions") + module.host_source + packed_steps(module)
          : fmt::format("{}#include \"tvmgen_{}.h\"\n{}{}", title("the order of layers and the entry points"),
                        module.name, module.host_source, EntryWriter(module).write());
  return {host, title("the kernels") + module.kernel_source, title("the weights") + constants(module)};
}

}  // namespace ingot::package::mlf

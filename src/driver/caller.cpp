#include "driver/caller.h"

#include <fmt/format.h>

#include <algorithm>

#include "driver/tools.h"

namespace ingot::driver {
namespace {

namespace mlf = package::mlf;

class CallerWriter {
 public:
  explicit CallerWriter(const mlf::StoredModule& module)
      : module_(module), prefix_(mlf::prefix_of(module.name)) {}

  Caller write(const std::string& workspace) {
    Caller caller;
    text_ = fmt::format("#include \"tvmgen_{}.h\"\n\n", module_.name);
    Words arguments;
    if (!module_.has_ports_in_pools) arguments = {"&inputs", "&outputs"};
    arguments = arguments + define_pools(workspace);
    std::string entry = arguments.back() == "&pools" ? "run" : "run_with_workspace";
    if (const int64_t bytes = module_.manifest.state_bytes; bytes > 0) {
      if (entry == "run") entry = "run_with_state";
      caller.reset =
          fmt::format(" {}[{}] = 0; ", arguments.emplace_back(define_buffer("state", bytes, 8)), bytes - 1);
    }
    caller.find_inputs = define_ports("input", module_.manifest.inputs);
    caller.find_outputs = define_ports("output", module_.manifest.outputs);
    caller.run = fmt::format("{}{}({})", prefix_, entry, fmt::join(arguments, ", "));
    caller.definitions = text_;
    return caller;
  }

 private:
  std::string define_buffer(std::string name, int64_t bytes, int64_t alignment) {
    text_ += fmt::format("static uint8_t {}[{}] __attribute__((aligned({})));\n", name,
                         std::max<int64_t>(bytes, 1), alignment);
    return name;
  }

  /// Returns the entry point's arguments for them.
  Words define_pools(const std::string& workspace) {
    Words members;
    Words arguments;
    for (const mlf::Pool& pool : module_.pools) {
      if (pool.name.empty()) {
        if (pool.is_constant) continue;
        arguments.push_back(workspace.empty() ? define_buffer("workspace", pool.bytes, pool.alignment)
                                              : workspace);
        continue;
      }
      if (pool.is_constant) {
        text_ += fmt::format(
            "static const uint8_t pool_{}[] __attribute__((section(\".rodata.tvm\"), aligned({}))) = "
            "{{{}}};\n",
            pool.name, pool.alignment, mlf::macro(module_.name, pool.name + "_CONSTANT_POOL_DATA"));
      } else {
        define_buffer("pool_" + pool.name, pool.bytes, pool.alignment);
      }
      members.push_back(fmt::format(".{0} = pool_{0}", pool.name));
    }
    if (members.empty()) return arguments;
    text_ +=
        fmt::format("static struct {}workspace_pools pools = {{{}}};\n", prefix_, fmt::join(members, ", "));
    return Words{"&pools"} + arguments;
  }

  /// Returns the statement that finds them.
  std::string define_ports(std::string_view role, const std::vector<runtime::TensorInfo>& tensors) {
    if (module_.has_ports_in_pools)
      return fmt::format("  struct {0}{1}s {1}s = {0}map_{1}s(&pools);\n", prefix_, role);
    Words buffers;
    for (const runtime::TensorInfo& tensor : tensors)
      buffers.push_back(define_buffer(fmt::format("{}_{}", role, buffers.size()), tensor.bytes, 8));
    if (buffers.empty()) buffers.emplace_back("0");
    text_ += fmt::format("static struct {0}{1}s {1}s = {{{2}}};\n", prefix_, role, fmt::join(buffers, ", "));
    return "";
  }

  const mlf::StoredModule& module_;
  std::string prefix_;
  std::string text_;
};

}  // namespace

Caller write_caller(const mlf::StoredModule& module, const std::string& workspace) {
  return CallerWriter(module).write(workspace);
}

std::string describe_status(const runtime::Manifest& manifest, int32_t status) {
  const bool is_check = status > 0 && status <= std::ssize(manifest.errors);
  return is_check ? manifest.errors[status - 1] : fmt::format("it returned {}", status);
}

}  // namespace ingot::driver

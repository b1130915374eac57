#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/loops.h"
#include "support/bytes.h"

namespace llvm {
class Module;
}

namespace ingot::emit {

/// How a statically linked runtime of TVM's finds the packed functions.
enum class SystemLib : uint8_t { None, Cpp, Crt };

/// What native code offers beside, or in place of, the entry of ingot/abi.h.
struct Exports {
  /// For the graph executor: packed functions in place of the entry. Their last parameter is the weights.
  std::optional<std::vector<ir::Function>> steps;
  /// If not empty, the name of a packed function around the entry, with a static workspace.
  std::string packed_entry;
  std::optional<Bytes> weights;  ///< to be linked in
  SystemLib system_lib = SystemLib::None;
  std::vector<std::string> errors;
  int64_t workspace_bytes = 0;
  int64_t scratch_bytes = 0;
  int64_t state_bytes = 0;  ///< that the packed entry keeps
  std::string reset;        ///< the name of the function that resets them
};

/// The LLVM IR of a function that resets the global @state.
std::string define_reset(const std::string& name, int64_t state_bytes);

/// Adds the host program's functions. The kernels are elsewhere.
void add_exports(llvm::Module& module, const ir::Program& program, const Exports& exports);

}  // namespace ingot::emit

// Loads and runs compiled packages. The compiler and ingot-run use this directly; other programs have
// ingot/ingot.h, which is stable.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace ingot::runtime {

/// A package that cannot be opened or run here, or an inference that failed one of the model's own checks.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// real = scale * (integer - zero_point), for the whole tensor or along `axis`.
struct Quantization {
  std::vector<float> scales;
  std::vector<int64_t> zero_points;
  int axis = 0;

  bool operator==(const Quantization&) const = default;
};

/// Stands for a size that is known only at run time.
constexpr int64_t kOpen = -1;
/// The `max` of a dimension that has been given no bound.
constexpr int64_t kUnbounded = INT32_MAX;

struct OpenDimension {
  int axis = 0;
  /// Such as "batch": in all inputs, one name has one value. An output may have a formula, such as "2 * n".
  std::string name;
  int64_t min = 0;
  int64_t max = kUnbounded;

  bool operator==(const OpenDimension&) const = default;
};

/// An input or output: dense, row-major and little-endian.
struct TensorInfo {
  std::string name;
  std::string dtype;           ///< NumPy's name, such as "float32"
  std::vector<int64_t> shape;  ///< with kOpen for each of `open_dimensions`
  int64_t bytes = 0;           ///< at most; kOpen if there is no bound
  std::optional<Quantization> quantization;
  std::vector<OpenDimension> open_dimensions;

  /// "[batch, 3, 224, 224]"
  std::string shape_text() const;

  bool operator==(const TensorInfo&) const = default;
};

/// A call of a kernel. In a branch or a loop, an inference may make it any number of times.
struct StepInfo {
  std::string kernel;
  std::vector<std::string> layers;  ///< the source model's nodes whose work it does
  int64_t macs = 0;                 ///< multiply-accumulates; only an estimate if shapes are open

  bool operator==(const StepInfo&) const = default;
};

/// What a package says about itself.
struct Manifest {
  std::string target;  ///< as `--target` takes it
  std::string triple;
  std::vector<std::string> features;  ///< that the CPU must have, by LLVM's names
  std::string executor;               ///< "aot", "graph" or "vm"
  std::string runtime;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::vector<std::string> symbols;  ///< the names of the inputs' open dimensions, each once
  int64_t weight_bytes = 0;
  bool links_weights = false;   ///< whether they are inside the code
  int64_t workspace_bytes = 0;  ///< on the CPU, for each instance
  int64_t scratch_bytes = 0;    ///< for each thread
  int64_t state_bytes = 0;      ///< that each instance keeps between runs
  int64_t slots = 0;            ///< the blocks that the vm executor reserves
  std::vector<StepInfo> steps;
  std::vector<std::string> errors;  ///< what the model's run-time checks report

  bool has_open_shapes() const;
  bool operator==(const Manifest&) const = default;
};

/// An open package. Copies share its code and weights, and may be used on any thread. Opening runs none of
/// its code, so a package for another CPU can still be read.
class Package {
 public:
  explicit Package(const std::string& path);

  const Manifest& manifest() const;

 private:
  friend class Instance;
  class Contents;
  std::shared_ptr<Contents> contents_;
};

/// The cores that this process may use, by its affinity and its container's quota.
int available_cores();

/// A tensor in memory that someone else owns, aligned for its elements.
struct TensorView {
  const void* data = nullptr;
  std::span<const int64_t> shape;
};

/// One call of a step, in seconds from the start of the inference.
struct StepCall {
  int64_t step = 0;
  double start = 0;
  double duration = 0;
};
using Trace = std::vector<StepCall>;

/// The memory and threads for one inference at a time, and the state of a model that has any. It keeps its
/// package open.
class Instance {
 public:
  /// `threads` counts the caller's.
  explicit Instance(const Package& package, int threads = available_cores());
  Instance(Instance&&) noexcept;
  Instance& operator=(Instance&&) noexcept;
  ~Instance();

  /// One inference, on inputs in the manifest's order. The outputs belong to the instance and last until its
  /// next run, to which they may be inputs. It allocates only when it meets larger shapes than before. If
  /// `trace` is given, it is replaced by the calls that were made.
  std::span<const TensorView> run(std::span<const TensorView> inputs, Trace* trace = nullptr);

  /// The same for a model without open dimensions, into the caller's buffers. They have the manifest's sizes
  /// and are aligned for their elements; an output overlaps no other buffer.
  void run(std::span<const void* const> inputs, std::span<void* const> outputs, Trace* trace = nullptr);

  /// The next run starts from the model's initial state. A run that fails may leave the state partly updated.
  void reset();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace ingot::runtime

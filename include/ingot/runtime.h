// Loads and runs compiled packages. It needs only libc and libstdc++.
//
//   ingot::runtime::Package package("module.tar");
//   ingot::runtime::Instance instance(package);
//   instance.run(inputs, outputs);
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

/// An input or output: dense, row-major and little-endian.
struct TensorInfo {
  std::string name;
  std::string dtype;  ///< NumPy's name, such as "float32"
  std::vector<int64_t> shape;
  int64_t bytes = 0;
  std::optional<Quantization> quantization;

  bool operator==(const TensorInfo&) const = default;
};

/// One call of a kernel.
struct StepInfo {
  std::string kernel;
  std::vector<std::string> layers;  ///< the source model's nodes whose work it does
  int64_t macs = 0;                 ///< multiply-accumulates

  bool operator==(const StepInfo&) const = default;
};

/// What a package says about itself.
struct Manifest {
  std::string target;  ///< as `--target` takes it
  std::string triple;
  std::vector<std::string> features;  ///< that the CPU must have, by LLVM's names
  std::string executor;
  std::string runtime;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  int64_t weight_bytes = 0;
  int64_t workspace_bytes = 0;  ///< on the CPU, for each instance
  int64_t scratch_bytes = 0;    ///< for each thread
  std::vector<StepInfo> steps;
  std::vector<std::string> errors;  ///< what the model's run-time checks report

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

/// The memory and threads for one inference at a time. It keeps its package open.
class Instance {
 public:
  /// `threads` counts the caller's.
  explicit Instance(const Package& package, int threads = available_cores());
  Instance(Instance&&) noexcept;
  Instance& operator=(Instance&&) noexcept;
  ~Instance();

  /// One inference, which allocates nothing. The buffers are in the manifest's order and of its sizes,
  /// aligned for their elements; an output overlaps no other buffer. If `step_seconds` is given, it has an
  /// entry for each of the manifest's steps, to which that step's time is added.
  void run(std::span<const void* const> inputs, std::span<void* const> outputs,
           std::span<double> step_seconds = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ingot::runtime

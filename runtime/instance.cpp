#include <chrono>

#include "runtime/package_contents.h"
#include "runtime/thread_pool.h"

namespace ingot::runtime {
namespace {

struct Context : ingot_context {
  ThreadPool* pool;
  double* step_seconds;
};

void run_step(ingot_context* context, int64_t /*step*/, ingot_kernel kernel, void* const* arguments,
              const ingot_split* split) {
  static_cast<Context*>(context)->pool->run(kernel, arguments, *split);
}

void time_step(ingot_context* context, int64_t step, ingot_kernel kernel, void* const* arguments,
               const ingot_split* split) {
  const auto start = std::chrono::steady_clock::now();
  run_step(context, step, kernel, arguments, split);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  static_cast<Context*>(context)->step_seconds[step] += elapsed.count();
}

void check_count(const char* what, size_t given, size_t expected) {
  if (given == expected) return;
  throw Error("the model has " + std::to_string(expected) + " " + what + ", not " + std::to_string(given));
}

}  // namespace

struct Instance::State {
  State(const std::shared_ptr<Package::Contents>& contents, int threads)
      : package(contents),
        entry(contents->entry()),
        weights(contents->weights()),
        workspace(Mapping::of_zeros(contents->manifest().workspace_bytes)),
        pool(threads, contents->manifest().scratch_bytes) {}

  std::shared_ptr<const Package::Contents> package;
  ingot_entry entry;
  const void* weights;
  Mapping workspace;
  ThreadPool pool;
};

Instance::Instance(const Package& package, int threads)
    : state_(std::make_unique<State>(package.contents_, threads)) {}
Instance::Instance(Instance&&) noexcept = default;
Instance& Instance::operator=(Instance&&) noexcept = default;
Instance::~Instance() = default;

void Instance::run(std::span<const void* const> inputs, std::span<void* const> outputs,
                   std::span<double> step_seconds) {
  const Manifest& manifest = state_->package->manifest();
  check_count("inputs", inputs.size(), manifest.inputs.size());
  check_count("outputs", outputs.size(), manifest.outputs.size());
  if (!step_seconds.empty()) check_count("steps", step_seconds.size(), manifest.steps.size());

  Context context{{step_seconds.empty() ? run_step : time_step}, &state_->pool, step_seconds.data()};
  const int32_t status = state_->entry(const_cast<void* const*>(inputs.data()), outputs.data(),
                                       state_->weights, state_->workspace.data(), &context);
  if (status != 0) throw Error(manifest.errors.at(status - 1));
}

}  // namespace ingot::runtime

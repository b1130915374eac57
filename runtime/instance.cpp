#include <algorithm>
#include <chrono>

#include "runtime/package_contents.h"
#include "runtime/shapes.h"
#include "runtime/slots.h"
#include "runtime/thread_pool.h"

namespace ingot::runtime {
namespace {

using Clock = std::chrono::steady_clock;

struct Context : ingot_context {
  ThreadPool* pool = nullptr;
  Slots* slots = nullptr;
  Trace* trace = nullptr;
  Clock::time_point start;
};

void run_step(ingot_context* context, int64_t /*step*/, ingot_kernel kernel, void* const* arguments,
              const ingot_split* split) {
  static_cast<Context*>(context)->pool->run(kernel, arguments, *split);
}

template <class Step>
void record(const Context& context, int64_t number, const Step& step) {
  using Seconds = std::chrono::duration<double>;
  const Clock::time_point start = Clock::now();
  step();
  const Seconds elapsed = Clock::now() - start;
  context.trace->push_back({number, Seconds(start - context.start).count(), elapsed.count()});
}

void time_step(ingot_context* context, int64_t step, ingot_kernel kernel, void* const* arguments,
               const ingot_split* split) {
  record(*static_cast<Context*>(context), step, [&] { run_step(context, step, kernel, arguments, split); });
}

void* reserve_slot(ingot_context* context, int64_t slot, int64_t bytes) {
  return static_cast<Context*>(context)->slots->reserve(slot, bytes);
}

}  // namespace

class Instance::State {
 public:
  State(const std::shared_ptr<Package::Contents>& contents, int threads)
      : package_(contents),
        manifest_(contents->manifest()),
        code_(contents->code()),
        workspace_(Mapping::of_zeros(code_.graph ? 0 : manifest_.workspace_bytes)),
        model_state_(Mapping::of_zeros(manifest_.state_bytes)),
        pool_(threads, manifest_.scratch_bytes),
        slots_(manifest_.slots, manifest_.outputs.size()),
        dimensions_(manifest_.symbols.size()),
        input_data_(manifest_.inputs.size()),
        output_data_(manifest_.outputs.size()) {
    if (code_.graph) graph_.emplace(*code_.graph, pool_);
    for (const TensorInfo& output : manifest_.outputs) {
      dimensions_.insert(dimensions_.end(), output.shape.begin(), output.shape.end());
    }
    std::span<const int64_t> rest = std::span(dimensions_).subspan(manifest_.symbols.size());
    for (const TensorInfo& output : manifest_.outputs) {
      outputs_.push_back({.shape = rest.first(output.shape.size())});
      rest = rest.subspan(output.shape.size());
    }
  }

  void run(std::span<const void* const> inputs, std::span<void* const> outputs, Trace* trace) {
    check_count("inputs", inputs.size(), manifest_.inputs.size());
    check_count("outputs", outputs.size(), manifest_.outputs.size());
    if (manifest_.has_open_shapes()) {
      throw Error("the model has open dimensions, so use the `run` that takes shapes");
    }
    for (const void* input : inputs) slots_.protect(input);
    call(inputs, outputs, trace);
    if (!is_vm()) return;
    for (size_t i = 0; i < outputs.size(); ++i) {
      std::copy_n(static_cast<const std::byte*>(slots_.data(i)), manifest_.outputs[i].bytes,
                  static_cast<std::byte*>(outputs[i]));
    }
  }

  std::span<const TensorView> run(std::span<const TensorView> inputs, Trace* trace) {
    check_count("inputs", inputs.size(), manifest_.inputs.size());
    check_shapes(manifest_.inputs, inputs);
    for (size_t i = 0; i < manifest_.symbols.size(); ++i) {
      dimensions_[i] = size_of_dimension(manifest_.symbols[i], manifest_.inputs, inputs);
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      input_data_[i] = inputs[i].data;
      slots_.protect(inputs[i].data);
    }
    if (!is_vm()) reserve_outputs();
    call(input_data_, output_data_, trace);
    for (size_t i = 0; i < outputs_.size(); ++i) outputs_[i].data = slots_.data(i);
    return outputs_;
  }

  void reset() {
    if (manifest_.state_bytes > 0) model_state_.data()[manifest_.state_bytes - 1] = std::byte{0};
  }

 private:
  bool is_vm() const { return manifest_.executor == "vm"; }

  void reserve_outputs() {
    for (int64_t i = 0; const TensorInfo& output : manifest_.outputs) {
      output_data_[i] = slots_.reserve(i, output.bytes);
      if (output_data_[i++] == nullptr) {
        throw Error("cannot allocate the largest size of output '" + output.name + "', " +
                    output.shape_text() + "; compile with lower bounds, or with --executor vm");
      }
    }
  }

  void call(std::span<const void* const> inputs, std::span<void* const> outputs, Trace* trace) {
    Context context{
        {run_step, reserve_slot, dimensions_.data(), model_state_.data()}, &pool_, &slots_, trace};
    if (trace != nullptr) {
      trace->clear();
      trace->reserve(manifest_.steps.size());
      context.parallel_for = time_step;
      context.start = Clock::now();
    }
    if (graph_) {
      graph_->bind(inputs, outputs);
      for (int64_t step = 0; step < std::ssize(manifest_.steps); ++step) {
        const auto work = [&] { graph_->run_step(step); };
        trace != nullptr ? record(context, step, work) : work();
      }
      return;
    }
    code_.externs.begin(pool_.threads());
    const int32_t status = code_.entry(const_cast<void* const*>(inputs.data()), outputs.data(), code_.weights,
                                       workspace_.data(), &context);
    code_.externs.end();
    if (status != 0) throw Error(manifest_.errors.at(status - 1));
  }

  std::shared_ptr<const Package::Contents> package_;
  const Manifest& manifest_;
  const Package::Contents::Code& code_;
  Mapping workspace_;
  Mapping model_state_;
  ThreadPool pool_;
  std::optional<GraphExecutor> graph_;
  Slots slots_;
  std::vector<int64_t> dimensions_;  ///< as in ingot_context
  std::vector<const void*> input_data_;
  std::vector<void*> output_data_;
  std::vector<TensorView> outputs_;
};

Instance::Instance(const Package& package, int threads)
    : state_(std::make_unique<State>(package.contents_, threads)) {}
Instance::Instance(Instance&&) noexcept = default;
Instance& Instance::operator=(Instance&&) noexcept = default;
Instance::~Instance() = default;

void Instance::run(std::span<const void* const> inputs, std::span<void* const> outputs, Trace* trace) {
  state_->run(inputs, outputs, trace);
}

std::span<const TensorView> Instance::run(std::span<const TensorView> inputs, Trace* trace) {
  return state_->run(inputs, trace);
}

void Instance::reset() { state_->reset(); }

}  // namespace ingot::runtime

// The functions of the back end dnnl: see ingot/offload.h. Each package loads a copy of this library, so what
// it keeps belongs to that package, and is shared by its instances. A primitive is made when a layer first
// meets a shape and a number of threads, and constant weights are reordered once for each layout.
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <map>
#include <mutex>
#include <oneapi/dnnl/dnnl.hpp>

#include "ingot/offload.h"

extern "C" int omp_get_max_threads();
extern "C" void omp_set_num_threads(int);

namespace {

using dnnl::memory;
using Dims = memory::dims;
using Tag = memory::format_tag;

struct Call {
  Call(const void* const* inputs, void* const* outputs, const int64_t* const* all_shapes)
      : operands(inputs), output(outputs[0]), shapes(all_shapes) {
    std::memcpy(&settings, inputs[INGOT_SETTINGS], sizeof settings);
  }

  Dims shape(int array) const { return {shapes[array] + 1, shapes[array] + 1 + shapes[array][0]}; }

  const void* const* operands;
  void* output;
  const int64_t* const* shapes;
  ingot_layer_settings settings{};
};

struct Plan {
  dnnl::primitive_desc description;
  memory::desc given_weights;
  dnnl::primitive primitive;
  memory reordered_weights;  ///< if they are constant, and the primitive wants another layout
};

/// What one call needs to itself.
struct Lane {
  dnnl::stream stream;
  memory scratch;
  memory weights;
};

memory::desc floats(const Dims& dims, Tag tag) { return {dims, memory::data_type::f32, tag}; }

memory::desc row_major(const Dims& dims) {
  constexpr std::array kTags = {Tag::a, Tag::ab, Tag::abc, Tag::abcd, Tag::abcde, Tag::abcdef};
  return floats(dims, kTags.at(dims.size() - 1));
}

/// oneDNN names the channels second, wherever they lie.
memory::desc channels_last(Dims dims) {
  constexpr std::array kTags = {Tag::nwc, Tag::nhwc, Tag::ndhwc};
  std::rotate(dims.begin() + 1, dims.end() - 1, dims.end());
  return floats(dims, kTags.at(dims.size() - 3));
}

dnnl::algorithm algorithm_of(int64_t activation) {
  switch (activation) {
    case INGOT_RELU: return dnnl::algorithm::eltwise_relu;
    case INGOT_CLIP: return dnnl::algorithm::eltwise_clip;
    case INGOT_SIGMOID: return dnnl::algorithm::eltwise_logistic;
    case INGOT_TANH: return dnnl::algorithm::eltwise_tanh;
    default: return dnnl::algorithm::eltwise_swish;
  }
}

template <class Primitive, class... Arguments>
dnnl::primitive_desc describe(const dnnl::engine& engine, const Call& call, const Arguments&... arguments) {
  const ingot_layer_settings& settings = call.settings;
  const bool activates = settings.activation != INGOT_IDENTITY;
  const float alpha = settings.activation == INGOT_SWISH ? 1 : settings.low;
  dnnl::post_ops activation;
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);  // so that threads can share the primitive
#if DNNL_VERSION_MAJOR >= 3
  if (activates) activation.append_eltwise(algorithm_of(settings.activation), alpha, settings.high);
  attributes.set_post_ops(activation);
  return typename Primitive::primitive_desc(engine, arguments..., attributes);
#else
  if (activates) activation.append_eltwise(1, algorithm_of(settings.activation), alpha, settings.high);
  attributes.set_post_ops(activation);
  return typename Primitive::primitive_desc(typename Primitive::desc(arguments...), attributes, engine);
#endif
}

Plan plan_convolution(const dnnl::engine& engine, const Call& call) {
  const Dims source = call.shape(INGOT_SOURCE);
  const Dims output = call.shape(INGOT_OUTPUT);
  Dims weights = call.shape(INGOT_WEIGHTS);
  if (std::ranges::count(source, 0) > 0) throw std::runtime_error("a convolution has an empty input");
  Dims strides;
  Dims gaps;
  Dims before;
  Dims after;
  for (size_t k = 0; k + 2 < source.size(); ++k) {
    strides.push_back(call.settings.strides[k]);
    gaps.push_back(call.settings.dilations[k] - 1);
    before.push_back(call.settings.padding[k]);
    const int64_t span = (weights[k + 3] - 1) * call.settings.dilations[k] + 1;
    after.push_back(
        std::max<int64_t>((output[k + 1] - 1) * strides[k] + span - before[k] - source[k + 1], 0));
  }
  if (weights.front() == 1) weights.erase(weights.begin());
  const memory::desc bias =
      call.operands[INGOT_BIAS] != nullptr ? row_major({output.back()}) : memory::desc();
  return {describe<dnnl::convolution_forward>(engine, call, dnnl::prop_kind::forward_inference,
                                              dnnl::algorithm::convolution_direct, channels_last(source),
                                              floats(weights, Tag::any), bias, channels_last(output), strides,
                                              gaps, before, after),
          row_major(weights)};
}

Plan plan_matmul(const dnnl::engine& engine, const Call& call) {
  const bool has_batch = call.shape(INGOT_OUTPUT).front() != 1;
  const auto trimmed = [&](const Dims& dims) { return Dims(dims.begin() + (has_batch ? 0 : 1), dims.end()); };
  const Dims weights = trimmed(call.shape(INGOT_WEIGHTS));
  const memory::desc bias =
      call.operands[INGOT_BIAS] != nullptr ? row_major(trimmed({1, 1, weights.back()})) : memory::desc();
  const bool may_reorder = call.settings.has_constant_weights != 0;
  return {describe<dnnl::matmul>(engine, call, row_major(trimmed(call.shape(INGOT_SOURCE))),
                                 may_reorder ? floats(weights, Tag::any) : row_major(weights), bias,
                                 row_major(trimmed(call.shape(INGOT_OUTPUT)))),
          row_major(weights)};
}

using Planner = Plan (*)(const dnnl::engine&, const Call&);

class Layers {
 public:
  Layers() {
    // OpenMP's threads outlive this library, so oneDNN, which brings their code in, must stay loaded.
    Dl_info found{};
    if (dladdr(dnnl_version(), &found) != 0) dlopen(found.dli_fname, RTLD_NOW | RTLD_NODELETE);
  }

  void run(const Call& call, Planner planner) {
    std::unique_lock lock(mutex_);
    Lane lane = take_lane();
    const std::shared_ptr<const Plan> plan = plan_for(call, planner, lane.stream);
    lock.unlock();

    const dnnl::primitive_desc& description = plan->description;
    const memory::desc layout = description.weights_desc(0);
    memory weights = plan->reordered_weights;
    if (!weights && layout == plan->given_weights) weights = view(layout, call.operands[INGOT_WEIGHTS]);
    if (!weights) weights = reorder(call, *plan, reuse(lane.weights, layout), lane.stream);
    std::unordered_map<int, memory> arguments = {
        {DNNL_ARG_SRC, view(description.src_desc(0), call.operands[INGOT_SOURCE])},
        {DNNL_ARG_WEIGHTS, weights},
        {DNNL_ARG_DST, view(description.dst_desc(0), call.output)},
        {DNNL_ARG_SCRATCHPAD, reuse(lane.scratch, description.scratchpad_desc())}};
    if (const void* bias = call.operands[INGOT_BIAS])
      arguments[DNNL_ARG_BIAS] = view(description.weights_desc(1), bias);
    plan->primitive.execute(lane.stream, arguments);
    lane.stream.wait();

    lock.lock();
    idle_lanes_.push_back(std::move(lane));
  }

 private:
  /// Open dimensions may take any number of sizes.
  static constexpr size_t kMostPlans = 4096;

  memory view(const memory::desc& layout, const void* data) const {
    return {layout, engine_, const_cast<void*>(data)};
  }

  /// A view of a block that only grows.
  memory reuse(memory& block, const memory::desc& layout) const {
    if (!block || block.get_desc().get_size() < layout.get_size()) block = memory(layout, engine_);
    return view(layout, block.get_data_handle());
  }

  Lane take_lane() {
    if (idle_lanes_.empty()) return {dnnl::stream(engine_)};
    Lane lane = std::move(idle_lanes_.back());
    idle_lanes_.pop_back();
    return lane;
  }

  std::shared_ptr<const Plan> plan_for(const Call& call, Planner planner, dnnl::stream& stream) {
    Dims key = {call.settings.layer, omp_get_max_threads()};
    for (const int array : {INGOT_SOURCE, INGOT_WEIGHTS, INGOT_OUTPUT})
      std::ranges::copy(call.shape(array), std::back_inserter(key));
    if (const auto found = plans_.find(key); found != plans_.end()) return found->second;

    Plan plan = planner(engine_, call);
    plan.primitive = dnnl::primitive(plan.description);
    const memory::desc wanted = plan.description.weights_desc(0);
    if (wanted != plan.given_weights && call.settings.has_constant_weights != 0) {
      std::vector<memory>& versions = weights_[call.settings.layer];
      const auto found = std::ranges::find(versions, wanted, &memory::get_desc);
      plan.reordered_weights = found != versions.end()
                                   ? *found
                                   : versions.emplace_back(reorder(call, plan, {wanted, engine_}, stream));
    }
    if (plans_.size() == kMostPlans) plans_.clear();
    return plans_[key] = std::make_shared<const Plan>(std::move(plan));
  }

  memory reorder(const Call& call, const Plan& plan, memory result, dnnl::stream& stream) const {
    memory given = view(plan.given_weights, call.operands[INGOT_WEIGHTS]);
    dnnl::reorder(given, result).execute(stream, given, result);
    stream.wait();
    return result;
  }

  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  std::mutex mutex_;
  std::map<Dims, std::shared_ptr<const Plan>> plans_;
  std::map<int64_t, std::vector<memory>> weights_;  ///< by layer
  std::vector<Lane> idle_lanes_;
};

// These have no destructors, which would keep the library, and with it the weights, loaded.
thread_local int callers_threads = 1;
thread_local std::array<char, 256> failure;

int32_t run(const Call& call, Planner planner) {
  if (failure[0] != '\0') return 1;
  try {
    static Layers layers;
    layers.run(call, planner);
    return 0;
  } catch (const std::exception& error) {
    std::snprintf(failure.data(), failure.size(), "oneDNN failed: %s; compile the model for llvm alone",
                  error.what());
    return 1;
  }
}

}  // namespace

extern "C" {

void ingot_offload_begin(int32_t threads) {
  failure[0] = '\0';
  callers_threads = omp_get_max_threads();
  omp_set_num_threads(threads);
}

const char* ingot_offload_end() {
  omp_set_num_threads(callers_threads);
  return failure[0] != '\0' ? failure.data() : nullptr;
}

int32_t ingot_dnnl_convolution(const void* const* inputs, void* const* outputs,
                               const int64_t* const* shapes) {
  return run({inputs, outputs, shapes}, plan_convolution);
}

int32_t ingot_dnnl_matmul(const void* const* inputs, void* const* outputs, const int64_t* const* shapes) {
  return run({inputs, outputs, shapes}, plan_matmul);
}
}

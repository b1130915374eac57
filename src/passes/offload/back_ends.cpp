#include <algorithm>

#include "passes/offload/partition.h"
#include "support/error.h"

namespace ingot::passes::offload {
namespace {

bool always(const Form& /*form*/) { return true; }
bool has_constant_weights(const Form& form) { return form.settings.has_constant_weights != 0; }
bool is_depthwise(const Form& form) { return !form.weights.shape[0].is(1) && form.weights.shape[2].is(1); }

}  // namespace

const BackEnd& find_back_end(std::string_view name) {
  static const std::vector<BackEnd> table = {
      {"dnnl",
       {
           {"depthwise", as_convolution, is_depthwise, "ingot_dnnl_convolution"},
           {"convolution", as_convolution, always, "ingot_dnnl_convolution"},
           {"dense", as_matmul, has_constant_weights, "ingot_dnnl_matmul"},
           {"matmul", as_matmul, always, "ingot_dnnl_matmul"},
       },
       {INGOT_RELU, INGOT_CLIP, INGOT_SIGMOID, INGOT_TANH, INGOT_SWISH}},
  };
  const auto found = std::ranges::find(table, name, &BackEnd::name);
  INGOT_CHECK(found != table.end());
  return *found;
}

}  // namespace ingot::passes::offload

#include "cli/precision_flags.h"

#include <fmt/format.h>

#include <map>

namespace ingot::cli {

using passes::Product;

std::vector<Flag> PrecisionFlags::flags() {
  std::vector<Flag> all = {
      {"--mixed-precision", &is_on_, "Multiply in bfloat16, if the CPU can; sums stay float32"},
      {.names = "--mixed-precision-ops",
       .value = &operators_,
       .help = "Only these of nn.conv2d, nn.dense and nn.batch_matmul",
       .value_name = "OP",
       .takes_several = true},
      {"--mixed-precision-calculation-type",
       &calculation_type_,
       "By default, bfloat16",
       "TYPE",
       {"bfloat16", "float16", "float32"}},
      {"--mixed-precision-acc-type", &sum_type_, "Always float32", "TYPE", {"float16", "float32"}},
  };
  for (Flag& flag : all) flag.group = "Mixed precision";
  return all;
}

std::set<Product> PrecisionFlags::exact_products(std::vector<std::string>& notices) const {
  static const std::map<std::string, Product> products = {
      {"nn.conv1d", Product::Convolution}, {"nn.conv2d", Product::Convolution},
      {"nn.conv3d", Product::Convolution}, {"nn.dense", Product::Dense},
      {"nn.matmul", Product::Dense},       {"nn.batch_matmul", Product::BatchMatmul}};
  if (operators_.empty()) return {};
  std::set<Product> exact = {Product::Convolution, Product::Dense, Product::BatchMatmul};
  for (const std::string& name : operators_) {
    if (products.contains(name)) {
      exact.erase(products.at(name));
    } else {
      notices.push_back(fmt::format(
          "ignoring --mixed-precision-ops {}: only nn.conv2d, nn.dense and nn.batch_matmul are converted",
          name));
    }
  }
  return exact;
}

void PrecisionFlags::apply(driver::CompileOptions& options) const {
  std::vector<std::string>& notices = options.configuration.notices;
  target::Target& target = options.configuration.target;
  if (!is_on_ && !(operators_.empty() && calculation_type_.empty() && sum_type_.empty()))
    notices.emplace_back("ignoring the options of --mixed-precision, which is not given");
  if (!is_on_ || calculation_type_ == "float32") return;
  if (!target.has("avx512bf16") || target.vector_bits < 512) {
    notices.push_back(fmt::format(
        "ignoring --mixed-precision: it needs AVX-512 BF16, which '{}' lacks; precision stays full",
        target.text));
    return;
  }
  if (calculation_type_ == "float16" || sum_type_ == "float16")
    notices.emplace_back("mixed precision multiplies in bfloat16 and sums in float32, not in float16");
  target.mixes_precision = true;
  options.exact_products = exact_products(notices);
}

}  // namespace ingot::cli

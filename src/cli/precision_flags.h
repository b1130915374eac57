#pragma once

#include <string>
#include <vector>

#include "cli/command.h"
#include "driver/options.h"

namespace ingot::cli {

/// `--mixed-precision` and its options.
class PrecisionFlags {
 public:
  std::vector<Flag> flags();
  bool is_on() const { return is_on_; }
  /// To options that have their target already.
  void apply(driver::CompileOptions& options) const;

 private:
  std::set<passes::Product> exact_products(std::vector<std::string>& notices) const;

  bool is_on_ = false;
  std::vector<std::string> operators_;
  std::string calculation_type_;
  std::string sum_type_;
};

}  // namespace ingot::cli

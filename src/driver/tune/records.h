// Tuning records: one JSON object on each line. docs/tuning.md has the format.
#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "target/configuration.h"
#include "target/tuning.h"

namespace ingot::target {

/// An object of the knobs that are set. Reading throws UserError for an unknown knob, or a value out of
/// range.
void to_json(nlohmann::ordered_json& json, const KernelConfig& config);
void from_json(const nlohmann::ordered_json& json, KernelConfig& config);

}  // namespace ingot::target

namespace ingot::driver {

struct Record {
  enum class Verdict : uint8_t { Slower, Faster, Failed, Confirmed };

  std::string target;
  std::string kernel;       ///< the hash of its description
  std::string description;  ///< for people
  int threads = 1;
  /// Of a trial: what it changed. Once confirmed: all that overrides the cost model.
  target::KernelConfig config;
  Verdict verdict = Verdict::Slower;
  double speedup =
      0;  ///< of a trial's kernel over its best before, or of the confirmed model over the untuned
};

struct Records {
  std::vector<Record> all;
  bool has_tvm_lines = false;
  size_t torn_bytes = 0;  ///< of a last line that was cut off

  /// What `compile` uses: each kernel's last confirmed configuration.
  target::KernelConfigs confirmed(const std::string& target) const;
  /// Where a search goes on: the same, with the gains since then.
  target::KernelConfigs most_promising(const std::string& target) const;
};

/// Adds to `notices` what it passes over. Throws UserError, naming the line, for what it cannot read.
Records read_records(const std::filesystem::path& path, std::vector<std::string>& notices);

/// Has the kernels for `configuration` take what the file confirms for its target.
void use_records(const std::filesystem::path& path, target::Configuration& configuration);

/// Readies a file for `append_records`, making it if need be, and returns what it holds.
Records open_records(const std::filesystem::path& path, std::vector<std::string>& notices);
void append_records(const std::filesystem::path& path, const std::vector<Record>& records);

}  // namespace ingot::driver

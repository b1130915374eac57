// Other programs, and a folder for them to work in.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "support/files.h"

namespace ingot {

/// A new, private folder, removed with its contents at the end.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }
  void write(const Files& files) const;

 private:
  std::filesystem::path path_;
};

/// The full path of a program, looked up as a shell would.
std::optional<std::filesystem::path> find_program(const std::string& name);

struct Outcome {
  bool timed_out = false;
  /// Empty after an exit with status 0. Otherwise how it ended, and the last of what it printed.
  std::string failure;
};

/// Calls `work` in a copy of this process, which does not outlive it, and which keeps what it prints in
/// `folder`. A DeferredInterruption with a signal pending ends it too.
Outcome run_in_child(const std::function<void()>& work, const std::filesystem::path& folder,
                     std::optional<std::chrono::seconds> limit = {});

/// Runs `command`, whose first word is a path, in `folder` and without a shell. It does not outlive ingot.
Outcome run_program(const std::vector<std::string>& command, const std::filesystem::path& folder,
                    std::optional<std::chrono::seconds> limit = {});

}  // namespace ingot

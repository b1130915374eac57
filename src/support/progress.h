#pragma once

#include <chrono>
#include <cstdio>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace ingot {

/// One line on a terminal that says what is going on, once the work has lasted for `delay`. It is erased at
/// the end. On anything but a terminal it prints nothing. Any thread may call it. A nameless stage hides it.
class Progress {
 public:
  explicit Progress(std::FILE* stream = stderr, std::chrono::milliseconds delay = std::chrono::seconds(1));
  ~Progress();

  /// Starts the next part of the work, such as "generating code", which is `total` items if that is known.
  void stage(std::string name, size_t total = 0);
  /// Counts one item as done.
  void advance();
  /// Writes `text` to `stream`, keeping the line out of its way.
  void print(std::FILE* stream, const std::string& text);
  /// Tells the user of something that was decided for them.
  void notice(const std::string& text);
  /// From now on, each stage also gets a line of its own, on any stream.
  void log_stages();
  /// The stages so far, each with its time in milliseconds.
  std::vector<std::pair<std::string, double>> stage_times() const;

 private:
  struct Line;
  std::unique_ptr<Line> line_;
};

}  // namespace ingot

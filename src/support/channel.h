#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

/// Bytes to and from a program or a serial port.
class Channel {
 public:
  using Clock = std::chrono::steady_clock;

  /// Starts `command`, whose first word is a path, in `folder`. All that it prints comes back. It does not
  /// outlive the channel.
  Channel(const std::vector<std::string>& command, const std::filesystem::path& folder);
  /// Opens the port for 8 raw bits, with no parity or flow control.
  Channel(const std::filesystem::path& port, int baud);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  /// Waits until some of `unsent` can go, and takes that off it, or until something arrives, or the deadline.
  /// Returns what arrived, which may be empty, or nothing once the other side has gone.
  std::optional<std::string> exchange(std::string_view& unsent, Clock::time_point deadline);

  /// Tells the program that no more will come.
  void end_input() const;
  /// Gives the program some time to end, and then kills it. Returns how it failed, or "".
  std::string finish(std::chrono::milliseconds patience);

 private:
  int descriptor_ = -1;
  bool is_socket_ = false;
  pid_t child_ = -1;
};

}  // namespace ingot

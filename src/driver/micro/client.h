// The host's side of runtime/serve/ingot_protocol.h.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "runtime/serve/ingot_protocol.h"
#include "support/channel.h"

namespace ingot::driver::micro {

/// Talks to one model of the firmware. A failure of the link is a UserError that quotes what the firmware
/// printed.
class Client {
 public:
  struct Reply {
    ingot_reply head;
    std::string tensors;
  };

  Client(Channel& channel, uint32_t fingerprint);

  /// Asks again and again, because a board may restart when its port is opened.
  void connect(std::chrono::seconds limit);
  /// `reply_bytes` are those of the tensors in a successful reply.
  Reply call(uint32_t command, uint32_t inferences, std::string_view tensors, size_t reply_bytes,
             std::chrono::seconds limit);

 private:
  std::optional<Reply> attempt(ingot_request request, std::string_view tensors, size_t reply_bytes,
                               Channel::Clock::time_point deadline);
  void take(char byte);
  std::optional<Reply> finished_reply(size_t reply_bytes);
  void check(const Reply& reply) const;
  [[noreturn]] void fail(const std::string& what) const;

  Channel& channel_;
  uint32_t fingerprint_;
  uint32_t tag_;
  std::optional<std::string> frame_;  ///< what has come since INGOT_START
  bool is_escaped_ = false;
  std::string printed_;  ///< the last of what came outside frames
};

}  // namespace ingot::driver::micro

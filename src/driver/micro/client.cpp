#include "driver/micro/client.h"

#include <algorithm>
#include <cstring>
#include <random>
#include <utility>

#include "driver/micro/project.h"
#include "support/error.h"

namespace ingot::driver::micro {
namespace {

using Clock = Channel::Clock;

template <class Value>
std::string bytes_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string framed(std::string contents) {
  contents += bytes_of(checksum(contents));
  std::string frame(1, static_cast<char>(INGOT_START));
  for (const char byte : contents) {
    const bool is_escaped = ingot_needs_escape(byte) != 0;
    if (is_escaped) frame += static_cast<char>(INGOT_ESCAPE);
    frame += static_cast<char>(is_escaped ? byte ^ INGOT_FLIP : byte);
  }
  return frame;
}

}  // namespace

// A board may still be answering an earlier run, whose tags must not be taken for this one's.
Client::Client(Channel& channel, uint32_t fingerprint)
    : channel_(channel), fingerprint_(fingerprint), tag_(std::random_device()()) {}

void Client::connect(std::chrono::seconds limit) {
  for (const Clock::time_point end = Clock::now() + limit; Clock::now() < end;) {
    const auto reply =
        attempt({tag_, fingerprint_, INGOT_RESET, 0}, "", 0, Clock::now() + std::chrono::milliseconds(500));
    if (reply && reply->head.status != INGOT_DAMAGED) return check(*reply);
  }
  fail(fmt::format(
      "the firmware did not answer in {} s; it must call ingot_serve(), and a board must have been flashed",
      limit.count()));
}

Client::Reply Client::call(uint32_t command, uint32_t inferences, std::string_view tensors,
                           size_t reply_bytes, std::chrono::seconds limit) {
  const auto reply =
      attempt({++tag_, fingerprint_, command, inferences}, tensors, reply_bytes, Clock::now() + limit);
  if (!reply)
    fail(
        fmt::format("it did not finish in {} s; if it is slow and not hung, raise --timeout", limit.count()));
  check(*reply);
  return *reply;
}

std::optional<Client::Reply> Client::attempt(ingot_request request, std::string_view tensors,
                                             size_t reply_bytes, Clock::time_point deadline) {
  const std::string frame = framed(bytes_of(request).append(tensors));
  for (std::string_view unsent = frame; Clock::now() < deadline;) {
    const std::optional<std::string> arrived = channel_.exchange(unsent, deadline);
    if (!arrived) {
      const std::string failure = channel_.finish(std::chrono::seconds(1));
      fail("the firmware ended, or was unplugged" + (failure.empty() ? "" : ": " + failure));
    }
    std::optional<Reply> reply;
    for (const char byte : *arrived) {
      take(byte);
      if (auto finished = finished_reply(reply_bytes)) reply = std::move(finished);
    }
    if (reply) return reply;
  }
  return std::nullopt;
}

void Client::take(char byte) {
  constexpr size_t kMostShown = 2000;
  const auto code = static_cast<uint8_t>(byte);
  if (code == INGOT_START) {
    frame_ = "";
  } else if (!frame_) {
    if (byte != '\r') printed_ += byte;
    if (printed_.size() > kMostShown) printed_.erase(0, kMostShown / 2);
  } else if (code != INGOT_ESCAPE) {
    *frame_ += static_cast<char>(is_escaped_ ? byte ^ INGOT_FLIP : byte);
  }
  is_escaped_ = code == INGOT_ESCAPE;
}

std::optional<Client::Reply> Client::finished_reply(size_t reply_bytes) {
  ingot_reply head{};
  if (!frame_ || frame_->size() < sizeof head + sizeof(uint32_t)) return std::nullopt;
  std::memcpy(&head, frame_->data(), sizeof head);
  const bool is_ours = head.tag == tag_;
  const size_t end = sizeof head + (is_ours && head.status == 0 ? reply_bytes : 0);
  if (frame_->size() < end + sizeof(uint32_t)) return std::nullopt;
  const std::string frame = *std::exchange(frame_, std::nullopt);
  if (!is_ours) return std::nullopt;
  if (frame.substr(end) != bytes_of(checksum(frame.substr(0, end)))) head.status = INGOT_DAMAGED;
  return Reply{head, frame.substr(sizeof head, end - sizeof head)};
}

void Client::check(const Reply& reply) const {
  if (reply.head.status == INGOT_DAMAGED)
    fail("data was damaged on the link; check the cable and the baud rate");
  if (reply.head.status == INGOT_NO_SUCH_MODEL)
    fail("the firmware does not have the project's model; `ingot micro flash` brings it up to date");
}

void Client::fail(const std::string& what) const {
  std::string text = printed_.substr(0, printed_.find_last_not_of('\n') + 1);
  if (text.empty()) refuse("{}", what);
  std::ranges::replace_if(text, [](uint8_t byte) { return byte > '~'; }, '?');  // as at a wrong baud rate
  refuse("{}\nIt printed:\n{}", what, text);
}

}  // namespace ingot::driver::micro

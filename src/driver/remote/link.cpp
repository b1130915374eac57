#include "driver/remote/link.h"

#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <thread>

#include "support/interruption.h"
#include "support/text.h"

namespace ingot::driver::remote {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr std::string_view kGreeting = "ingot is ready on ";

std::string shell_word(std::string_view text) {
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? R"('\'')" : std::string(1, letter);
  return word + "'";
}

}  // namespace

int Link::Carrier::start(Words command) {
  std::array<int, 2> ends = {};
  messages = memfd_create("messages", MFD_CLOEXEC);
  // Unlike a pipe, a socket can be written without the risk of SIGPIPE.
  if (messages < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return errno;
  stream = ends[0];
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, messages, STDERR_FILENO);
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](std::string& word) { return word.data(); });
  const int error = posix_spawn(&process, command[0].c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  return error;
}

void Link::Carrier::stop() {
  if (process <= 0) return;
  shutdown(stream, SHUT_RDWR);
  for (const Clock::time_point start = Clock::now(); waitpid(process, nullptr, WNOHANG) == 0;) {
    if (Clock::now() - start > 10s) kill(process, SIGKILL);
    std::this_thread::sleep_for(2ms);
  }
  process = 0;
}

Link::Carrier::~Carrier() {
  stop();
  close(stream);
  close(messages);
}

Link::Link(const Address& address) : name_(address.name) {
  if (const int error = carrier_.start(address.command))
    throw LinkError(fmt::format("cannot start {}: {}", address.command[0], std::strerror(error)));
  write(remote_scripts().at("session.sh"));
  std::string line;
  while (!line.starts_with(kGreeting)) line = read_line();
  machine_ = line.substr(kGreeting.size());
  if (!address.folder.empty()) call({"look_in", address.folder});
}

Words Link::messages() const {
  std::string text(1 << 16, '\0');
  text.resize(std::max<ssize_t>(pread(carrier_.messages, text.data(), text.size(), 0), 0));
  std::erase(text, '\r');
  return split(text, '\n');
}

void Link::put(const std::string& path, std::string_view contents) {
  const size_t hash = std::hash<std::string_view>()(contents);
  if (hashes_.contains(path) && hashes_[path] == hash) return;
  call({"put", path, std::to_string(contents.size())});
  write(contents);
  read_answer();
  hashes_[path] = hash;
}

std::string Link::get(const std::string& path) {
  Answer answer = call({"get", path});
  if (answer.status != 0) refuse("the program on {} ended before it had written its results", name_);
  return std::move(answer.output);
}

Link::Answer Link::ask(const Words& command, TimeLimit limit) { return call(Words{"ask"} + command, limit); }

Link::Answer Link::call(const Words& words, TimeLimit limit) {
  std::string line;
  for (const std::string& word : words) line += shell_word(word) + " ";
  write(line + "\n");
  wait_for(POLLIN, limit);
  return read_answer();
}

Link::Answer Link::read_answer() {
  std::vector<int64_t> numbers;
  for (const std::string& word : split(read_line(), ' ')) numbers.push_back(parse_integer(word).value_or(-1));
  if (numbers.size() != 3 || std::ranges::min(numbers) < 0) lost();
  return {numbers[0], read(numbers[1]), read(numbers[2])};
}

std::string Link::read_line() {
  std::string line;
  for (std::string letter; (letter = read(1)) != "\n";) line += letter;
  return line;
}

std::string Link::read(size_t size) {
  std::string bytes(size, '\0');
  for (size_t done = 0; done < size;) {
    wait_for(POLLIN);
    const ssize_t count = recv(carrier_.stream, &bytes[done], size - done, 0);
    if (count <= 0) lost();
    done += count;
  }
  return bytes;
}

void Link::write(std::string_view bytes) {
  while (!bytes.empty()) {
    wait_for(POLLOUT);
    const ssize_t count = send(carrier_.stream, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count < 0 && errno != EAGAIN) lost();
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
}

void Link::wait_for(int16_t event, TimeLimit limit) {
  constexpr int kIntervalMs = 100;
  pollfd watched{.fd = carrier_.stream, .events = event};
  for (const Clock::time_point start = Clock::now(); !DeferredInterruption::is_pending();) {
    if (poll(&watched, 1, kIntervalMs) > 0) return;
    if (limit && Clock::now() - start >= *limit) refuse("no answer from {} in {} s", name_, limit->count());
  }
  throw LinkError(fmt::format("the work on {} was interrupted", name_));
}

void Link::lost() {
  carrier_.stop();
  const Words lines = messages();
  throw LinkError(fmt::format("{} {}{}{}", machine_.empty() ? "cannot connect to" : "lost the connection to",
                              name_, lines.empty() ? "" : ": ", fmt::join(lines, "\n")));
}

}  // namespace ingot::driver::remote

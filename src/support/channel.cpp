#include "support/channel.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <thread>
#include <utility>

#include "support/error.h"

namespace ingot {
namespace {

/// Leaves the reason for a failure in errno.
bool make_raw(int port, int baud) {
  termios settings{};
  if (tcgetattr(port, &settings) != 0) return false;
  cfmakeraw(&settings);
  settings.c_iflag &= ~IXOFF;
  settings.c_cflag = (settings.c_cflag | CLOCAL | CREAD) & ~(CRTSCTS | CSTOPB);
  return cfsetspeed(&settings, baud) == 0 && tcsetattr(port, TCSANOW, &settings) == 0 &&
         tcflush(port, TCIOFLUSH) == 0;
}

bool is_transient(ssize_t result) { return result < 0 && (errno == EAGAIN || errno == EINTR); }

}  // namespace

// A socket, unlike a pipe, can be written without the risk of SIGPIPE.
Channel::Channel(const std::vector<std::string>& command, const std::filesystem::path& folder)
    : is_socket_(true) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0) child_ = fork();
  if (child_ < 0) refuse("cannot start {}: {}", command[0], std::strerror(errno));
  if (child_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(ends[1], stream);
    if (chdir(folder.c_str()) == 0) execv(arguments[0], arguments.data());
    perror(arguments[0]);
    _exit(EXIT_FAILURE);
  }
  close(ends[1]);
  descriptor_ = ends[0];
  fcntl(descriptor_, F_SETFL, O_NONBLOCK);
}

Channel::Channel(const std::filesystem::path& port, int baud)
    : descriptor_(open(port.c_str(), O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC)) {
  if (descriptor_ >= 0 && flock(descriptor_, LOCK_EX | LOCK_NB) == 0 && make_raw(descriptor_, baud)) return;
  const int error = errno;
  if (descriptor_ >= 0) close(descriptor_);
  refuse("cannot open {} as a serial port at {} baud: {}", port.string(), baud,
         error == EWOULDBLOCK ? "another program is using it" : std::strerror(error));
}

Channel::~Channel() {
  close(descriptor_);
  finish({});
}

std::optional<std::string> Channel::exchange(std::string_view& unsent, Clock::time_point deadline) {
  const int64_t wait_ms = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
  pollfd state{descriptor_, static_cast<short>(unsent.empty() ? POLLIN : POLLIN | POLLOUT), 0};
  if (poll(&state, 1, static_cast<int>(std::clamp<int64_t>(wait_ms, 0, INT32_MAX))) <= 0) return "";
  if ((state.revents & POLLOUT) != 0) {  // after a failure, reading gives the last words and then the end
    const ssize_t sent = is_socket_ ? send(descriptor_, unsent.data(), unsent.size(), MSG_NOSIGNAL)
                                    : write(descriptor_, unsent.data(), unsent.size());
    if (!is_transient(sent)) unsent.remove_prefix(sent < 0 ? unsent.size() : sent);
  }
  char arrived[4096];
  const ssize_t count = read(descriptor_, arrived, sizeof arrived);
  if (is_transient(count)) return "";
  if (count <= 0) return std::nullopt;
  return std::string(arrived, count);
}

void Channel::end_input() const { shutdown(descriptor_, SHUT_WR); }

std::string Channel::finish(std::chrono::milliseconds patience) {
  const pid_t child = std::exchange(child_, -1);
  if (child < 0) return "";
  const Clock::time_point deadline = Clock::now() + patience;
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (Clock::now() >= deadline) kill(child, SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  if (WIFSIGNALED(status)) return strsignal(WTERMSIG(status));
  return status == 0 ? "" : fmt::format("exit status {}", WEXITSTATUS(status));
}

}  // namespace ingot

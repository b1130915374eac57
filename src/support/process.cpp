#include "support/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "support/error.h"
#include "support/interruption.h"
#include "support/text.h"

namespace ingot {
namespace {

constexpr const char* kLog = "printed.txt";

constexpr int kCannotRun = 127;

[[noreturn]] void be_child(const std::function<void()>& work, const char* log_path) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const int log = open(log_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  if (dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) < 0 || dup2(log, STDOUT_FILENO) < 0 ||
      dup2(log, STDERR_FILENO) < 0) {
    _exit(kCannotRun);
  }
  try {
    work();
  } catch (const std::exception& error) {
    dprintf(STDERR_FILENO, "%s\n", error.what());
    _exit(EXIT_FAILURE);
  }
  _exit(EXIT_SUCCESS);
}

std::string describe_failure(int status, const std::filesystem::path& folder) {
  constexpr size_t kMostShown = 3000;
  const Bytes log = map_file(folder / kLog);
  std::string_view printed = as_text(log).substr(log.size() - std::min(log.size(), kMostShown));
  printed = printed.substr(0, printed.find_last_not_of('\n') + 1);
  const std::string ending =
      WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : fmt::format("exit status {}", WEXITSTATUS(status));
  return printed.empty() ? ending : fmt::format("{}\n{}", ending, printed);
}

}  // namespace

TemporaryFolder::TemporaryFolder() {
  std::error_code error;
  std::string name = std::filesystem::absolute(std::filesystem::temp_directory_path(error) / "ingot-XXXXXX");
  if (error || mkdtemp(name.data()) == nullptr) {
    refuse("cannot make a temporary folder: {}; set TMPDIR to a writable one",
           error ? error.message() : std::strerror(errno));
  }
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

void TemporaryFolder::write(const Files& files) const {
  for (const auto& [name, contents] : files) {
    OutputFile file(path_ / name);
    file.write(contents);
    file.commit();
  }
}

std::optional<std::filesystem::path> find_program(const std::string& name) {
  const char* path = std::getenv("PATH");
  const bool has_folder = name.find('/') != std::string::npos;
  for (const std::string& folder : split(has_folder || path == nullptr ? "." : path, ':')) {
    std::filesystem::path candidate = std::filesystem::absolute(std::filesystem::path(folder) / name);
    if (access(candidate.c_str(), X_OK) == 0 && !is_directory(candidate)) return candidate;
  }
  return {};
}

Outcome run_in_child(const std::function<void()>& work, const std::filesystem::path& folder,
                     std::optional<std::chrono::seconds> limit) {
  const std::filesystem::path log = folder / kLog;
  const pid_t child = fork();
  if (child < 0) refuse("cannot start a process: {}", std::strerror(errno));
  if (child == 0) be_child(work, log.c_str());

  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  Outcome outcome;
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    outcome.timed_out =
        limit && std::chrono::duration_cast<std::chrono::seconds>(Clock::now() - start) >= *limit;
    if (outcome.timed_out || DeferredInterruption::is_pending()) kill(child, SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  if (status != 0) outcome.failure = describe_failure(status, folder);
  return outcome;
}

Outcome run_program(const std::vector<std::string>& command, const std::filesystem::path& folder,
                    std::optional<std::chrono::seconds> limit) {
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(),
                         [](auto& word) { return const_cast<char*>(word.c_str()); });
  const auto become = [&] {
    if (chdir(folder.c_str()) == 0) execv(arguments[0], arguments.data());
    _exit(kCannotRun);
  };
  return run_in_child(become, folder, limit);
}

}  // namespace ingot

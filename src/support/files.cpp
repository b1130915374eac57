#include "support/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <random>

#include "runtime/mapping.h"
#include "runtime/runtime.h"
#include "support/error.h"
#include "support/text.h"

namespace ingot {
namespace {

// The names of uncommitted files, in a form that a signal handler may read.
std::atomic<const char*> partial_files[64];

void replace_partial_file(const char* from, const char* to) {
  for (auto& slot : partial_files) {
    if (const char* expected = from; slot.compare_exchange_strong(expected, to)) return;
  }
}

void remove_partial_files(int signal) {
  for (const auto& slot : partial_files) {
    if (const char* name = slot) unlink(name);
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

Bytes map_file(const std::filesystem::path& path) {
  try {
    const auto mapping = std::make_shared<runtime::Mapping>(runtime::Mapping::of_file(path));
    return {mapping, mapping->view()};
  } catch (const runtime::Error& error) {
    throw UserError(error.what());
  }
}

void refuse_placeholder(const std::filesystem::path& path, const Bytes& contents) {
  if (contents.size() == 0) refuse("{} is empty; export or download it again", path.string());
  std::string start = lower_case(as_text(contents).substr(0, 256));
  start.erase(0, start.find_first_not_of(" \t\r\n\xef\xbb\xbf"));
  if (start.starts_with("version https://git-lfs.")) {
    refuse("{} is a Git LFS pointer, not the file itself; fetch it with `git lfs pull`", path.string());
  }
  if (start.starts_with("<!doctype html") || start.starts_with("<html")) {
    refuse("{} is a web page; download the raw file that the page shows", path.string());
  }
}

void refuse_overwriting(const std::filesystem::path& input, const std::filesystem::path& output) {
  if (std::error_code absent; std::filesystem::equivalent(input, output, absent)) {
    refuse("writing {} would destroy {}; choose another name for the output", output.string(),
           input.string());
  }
}

OutputFile::OutputFile(std::filesystem::path path) : path_(std::move(path)) {
  struct stat existing{};
  const bool exists = stat(path_.c_str(), &existing) == 0;
  if (exists && !S_ISREG(existing.st_mode)) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor_ < 0) fail();
    return;
  }
  std::error_code error;
  destination_ = std::filesystem::weakly_canonical(path_, error);
  if (error) refuse("cannot write {}: {}", path_.string(), error.message());
  partial_ = destination_.parent_path() / fmt::format(".ingot-{:08x}.partial", std::random_device()());
  replace_partial_file(nullptr, partial_.c_str());
  descriptor_ = open(partial_.c_str(), O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, 0666);
  if (descriptor_ < 0) {
    replace_partial_file(partial_.c_str(), nullptr);
    fail();
  }
  if (exists) fchmod(descriptor_, existing.st_mode & 0777);
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (partial_.empty()) return;
  unlink(partial_.c_str());
  replace_partial_file(partial_.c_str(), nullptr);
}

void OutputFile::write(std::span<const std::byte> data) {
  while (!data.empty()) {
    const ssize_t written = ::write(descriptor_, data.data(), data.size());
    if (written < 0 && errno != EINTR) fail();
    if (written > 0) data = data.subspan(written);
  }
}

void OutputFile::commit() {
  if (close(std::exchange(descriptor_, -1)) != 0) fail();
  if (!partial_.empty() && rename(partial_.c_str(), destination_.c_str()) != 0) fail();
}

void OutputFile::fail() const {
  const char* why = std::strerror(errno);
  refuse("cannot write {}: {}", path_.string(), why);
}

void check_writable(const std::filesystem::path& path) {
  if (std::error_code absent; std::filesystem::is_fifo(path, absent))
    return;  // closing it would end its reader
  const OutputFile trial(path);
}

void remove_partial_files_on_signals() {
  for (const int signal : {SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM}) {
    // What the parent ignores, as nohup does, stays ignored.
    if (std::signal(signal, remove_partial_files) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
  std::signal(SIGXFSZ, SIG_IGN);  // the write fails instead, with a message
}

}  // namespace ingot

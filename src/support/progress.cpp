#include "support/progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <condition_variable>
#include <mutex>
#include <thread>

#include "support/text.h"

namespace ingot {

struct Progress::Line {
  static constexpr size_t kBarWidth = 20;

  void erase() {
    if (visible) std::fputs("\r\x1b[K", stream);
    std::fflush(stream);
    visible = false;
  }

  void draw_until_finished(std::chrono::milliseconds delay) {
    const auto start = std::chrono::steady_clock::now();
    std::unique_lock lock(mutex);
    for (; !wake.wait_for(lock, delay, [this] { return finished; }); delay = std::chrono::milliseconds(200)) {
      if (stage.empty()) continue;
      const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
      const std::string count =
          total > 0
              ? fmt::format(" [{:<{}}] {}/{}", std::string(kBarWidth * std::min(done, total) / total, '#'),
                            kBarWidth, done, total)
              : "";
      std::fputs(fmt::format("\r\x1b[K{}{} ({:.1f} s)", stage, count, elapsed.count()).c_str(), stream);
      std::fflush(stream);
      visible = true;
    }
    erase();
  }

  std::FILE* stream = nullptr;
  std::string stage;
  std::vector<std::pair<std::string, std::chrono::steady_clock::time_point>> starts;
  bool logs_stages = false;
  size_t done = 0;
  size_t total = 0;
  bool visible = false;
  bool finished = false;
  std::mutex mutex;
  std::condition_variable wake;
  std::thread painter;
};

Progress::Progress(std::FILE* stream, std::chrono::milliseconds delay) : line_(std::make_unique<Line>()) {
  line_->stream = stream;
  if (isatty(fileno(stream)) != 0)
    line_->painter = std::thread(&Line::draw_until_finished, line_.get(), delay);
}

Progress::~Progress() {
  if (!line_->painter.joinable()) return;
  {
    const std::lock_guard lock(line_->mutex);
    line_->finished = true;
  }
  line_->wake.notify_one();
  line_->painter.join();
}

void Progress::stage(std::string name, size_t total) {
  const std::lock_guard lock(line_->mutex);
  if (name.empty() || line_->logs_stages) line_->erase();
  if (!name.empty() && line_->logs_stages)
    std::fputs(("Info: " + printable(name) + "\n").c_str(), line_->stream);
  line_->starts.emplace_back(name, std::chrono::steady_clock::now());
  line_->stage = std::move(name);
  line_->done = 0;
  line_->total = total;
}

void Progress::advance() {
  const std::lock_guard lock(line_->mutex);
  ++line_->done;
}

void Progress::print(std::FILE* stream, const std::string& text) {
  const std::lock_guard lock(line_->mutex);
  line_->erase();
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
}

void Progress::log_stages() {
  const std::lock_guard lock(line_->mutex);
  line_->logs_stages = true;
}

std::vector<std::pair<std::string, double>> Progress::stage_times() const {
  const std::lock_guard lock(line_->mutex);
  const auto& starts = line_->starts;
  std::vector<std::pair<std::string, double>> times;
  for (size_t i = 0; i < starts.size(); ++i) {
    const auto end = i + 1 < starts.size() ? starts[i + 1].second : std::chrono::steady_clock::now();
    times.emplace_back(starts[i].first,
                       std::chrono::duration<double, std::milli>(end - starts[i].second).count());
  }
  return times;
}

void Progress::notice(const std::string& text) { print(stderr, "Note: " + printable(text) + "\n"); }

}  // namespace ingot

#pragma once

#include <sys/types.h>

#include <chrono>
#include <map>
#include <optional>
#include <string>

#include "driver/remote/address.h"
#include "support/error.h"

namespace ingot::driver::remote {

/// The machine cannot be reached, or no longer. It says nothing about the package.
class LinkError : public UserError {
 public:
  using UserError::UserError;
};

using TimeLimit = std::optional<std::chrono::seconds>;

/// One connection to a shell on another machine, which works in a private folder (scripts/session.sh).
/// However the link ends, that shell ends its programs and removes the folder. After a LinkError or a
/// time-out it is of no further use.
class Link {
 public:
  explicit Link(const Address& address);

  /// Such as "Linux aarch64".
  const std::string& machine() const { return machine_; }
  /// The lines that ssh has printed so far.
  Words messages() const;

  /// Writes a file there, unless it already has these contents.
  void put(const std::string& path, std::string_view contents);
  std::string get(const std::string& path);

  struct Answer {
    int64_t status = 0;
    std::string output;
    std::string messages;
  };
  /// Runs a command there. Throws UserError if it takes longer than `limit`.
  Answer ask(const Words& command, TimeLimit limit = {});

 private:
  /// ssh, or what stands for it.
  struct Carrier {
    Carrier() = default;
    Carrier(const Carrier&) = delete;
    Carrier& operator=(const Carrier&) = delete;
    ~Carrier();

    /// Returns 0, or an error's number.
    int start(Words command);
    /// Gives the other end some time to clean up.
    void stop();

    pid_t process = 0;
    int stream = -1;    ///< its stdin and stdout
    int messages = -1;  ///< a file with its stderr
  };

  Answer call(const Words& words, TimeLimit limit = {});
  Answer read_answer();
  std::string read_line();
  std::string read(size_t size);
  void write(std::string_view bytes);
  void wait_for(int16_t event, TimeLimit limit = {});
  [[noreturn]] void lost();

  std::string name_;
  std::string machine_;
  std::map<std::string, size_t> hashes_;  ///< of the files that were put
  Carrier carrier_;
};

}  // namespace ingot::driver::remote

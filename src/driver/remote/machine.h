#pragma once

#include <memory>
#include <string>

#include "driver/remote/link.h"
#include "driver/run.h"

namespace ingot::driver::remote {

/// Another machine that runs packages. It connects when it is first used, and stays connected.
class Machine {
 public:
  explicit Machine(const std::string& device) : address_(parse_address(device)) {}

  const Address& address() const { return address_; }

  /// As `driver::run`, but it writes no files. The limit leaves out the time for sending.
  RunResult run(const RunRequest& request, Progress& progress, TimeLimit limit = {});

 private:
  Link& link(Progress& progress);
  /// Returns the program that runs such a package.
  std::string find_runner(const runtime::Manifest& manifest, bool is_archive);
  bool has(const std::string& program);
  void send_runner();
  void check_architecture(const RunRequest& request, const runtime::Manifest& manifest) const;
  /// Returns its stdout.
  std::string execute(const Words& command, Progress& progress, TimeLimit limit);

  Address address_;
  std::unique_ptr<Link> link_;
  std::map<std::string, bool> programs_;  ///< whether each works there
};

}  // namespace ingot::driver::remote

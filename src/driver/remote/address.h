// The values of --device that name another machine. See docs/remote.md.
#pragma once

#include <string>
#include <string_view>

#include "driver/tools.h"
#include "support/files.h"

namespace ingot {
/// The files of driver/remote/scripts/.
Files remote_scripts();
}  // namespace ingot

namespace ingot::driver::remote {

struct Address {
  std::string name;            ///< without the options
  Words command;               ///< that joins its stdin and stdout to an `sh` there
  std::string device = "cpu";  ///< of that machine
  std::string folder;          ///< where its programs are; may be empty
};

bool is_ray(std::string_view device);
bool is_remote(std::string_view device);

/// Throws UserError unless `device` is ssh://[user@]host[:port] or ray, with known options after a '?'.
Address parse_address(const std::string& device);

}  // namespace ingot::driver::remote

// The kinds of firmware project. Each is a folder of templates/, and the commands of its own tools.
#pragma once

#include <string>
#include <vector>

#include "driver/micro/project.h"
#include "driver/tools.h"

namespace ingot::driver::micro {

struct Option {
  std::string name;
  std::string help;
  std::string usual;  ///< the default
  std::vector<std::string> choices;
  bool is_count = false;
  bool shapes_files = false;  ///< so that only `create` can change it
};

class Platform {
 public:
  virtual ~Platform() = default;
  virtual std::vector<Option> options() const = 0;
  /// With a final slash, as the next has.
  virtual std::string models_folder() const { return "models/"; }
  virtual std::string server_folder() const { return "src/"; }
  /// Adds what its folder of templates/ lacks, and returns the text for each of its {{NAMES}}.
  virtual Options complete(const Project& project, Files& files) const = 0;

  virtual std::vector<Words> build(const Project& project, bool from_scratch) const = 0;
  /// Throws UserError for a tool that the build needs, if it is missing.
  virtual void check_tools(const Project& /*project*/) const {}
  /// The command that runs the firmware on this machine. It is empty for a real board.
  virtual Words simulator(const Project& project) const = 0;
  /// For a real board.
  virtual Words flash(const Project& /*project*/) const { return {}; }
};

/// Throws UserError if there is none.
const Platform& find_platform(const std::string& name);

/// The value that the project has for it, or else its default.
std::string option(const Project& project, const std::string& name);

}  // namespace ingot::driver::micro

namespace ingot {
/// The files of templates/ and of runtime/serve/.
Files template_files();
Files serve_files();
}  // namespace ingot

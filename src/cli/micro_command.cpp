#include <fmt/format.h>

#include "cli/arguments.h"
#include "cli/command.h"
#include "driver/micro/micro.h"
#include "support/error.h"

namespace ingot::cli {
namespace {

namespace micro = driver::micro;

void refuse_template(const std::string& /*folder*/) {
  refuse(
      "ingot does not run TVM's template servers; use the platform host, cmake, zephyr or arduino, and edit "
      "the project");
}

class MicroCommand : public Command {
 public:
  std::vector<Flag> flags() override {
    return {
        {"ACTION", &action_, "What to do", "", {"create", "create-project", "build", "flash"}},
        {.names = "ARGUMENTS",
         .value = &arguments_,
         .help =
             "To create: FOLDER ARCHIVE PLATFORM. Otherwise: FOLDER [PLATFORM]. The platform is host, cmake, "
             "zephyr or arduino",
         .takes_several = true},
        {.names = "--project-option",
         .value = &request_.options,
         .help = "Those given to create are kept in the project",
         .value_name = "NAME=VALUE",
         .takes_several = true},
        {"--list-options", &lists_options_, "Print the platform's options, and do nothing else"},
        {"-f,--force", &request_.force, "Overwrite files that you changed or made; or build from scratch"},
        {"--template-dir", refuse_template},
    };
  }

  std::string execute(Progress& progress) override {
    const bool creates = action_.starts_with("create");
    if (creates ? arguments_.size() != 3 : arguments_.size() > 2) {
      throw UsageError(fmt::format("write `ingot micro {} FOLDER {}host|cmake|zephyr|arduino`", action_,
                                   creates ? "ARCHIVE " : ""));
    }
    request_.folder = arguments_.front();
    if (arguments_.size() > 1) request_.platform = arguments_.back();
    if (lists_options_) return micro::list_options(request_);
    if (creates) {
      micro::create(request_, arguments_[1], progress);
    } else {
      (action_ == "build" ? micro::build : micro::flash)(micro::open(request_, progress), request_, progress);
    }
    return "";
  }

 private:
  std::string action_;
  std::vector<std::string> arguments_;
  micro::Request request_;
  bool lists_options_ = false;
};

}  // namespace

std::unique_ptr<Command> micro_command() { return std::make_unique<MicroCommand>(); }

}  // namespace ingot::cli

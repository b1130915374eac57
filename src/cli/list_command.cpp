#include "cli/command.h"
#include "driver/list.h"

namespace ingot::cli {
namespace {

class ListCommand : public Command {
 public:
  std::vector<Flag> flags() override {
    return {{"TOPIC", &topic_, "What to list", "", driver::list_topics()},
            {"--json", &json_, "Print one JSON object"}};
  }

  std::string execute(Progress& /*progress*/) override { return driver::list(topic_, json_); }

 private:
  std::string topic_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> list_command() { return std::make_unique<ListCommand>(); }

}  // namespace ingot::cli

#include <algorithm>

#include "cli/compile_flags.h"
#include "driver/inspect/inspect.h"
#include "support/files.h"

namespace ingot::cli {
namespace {

class InspectCommand : public Command {
 public:
  std::vector<Flag> flags() override {
    std::vector<Flag> all = compile_flags_.flags();
    all.front().names = "MODEL_OR_PACKAGE";
    all.front().help = "A package, or a model to compile with these flags";
    all.insert(all.begin(), {{"--html", &html_, "Write a page with the graph, the costs and the memory plan"},
                             {"--json", &json_, "Print the description as one JSON object"}});
    return all;
  }

  std::string execute(Progress& progress) override {
    const driver::CompileRequest request = compile_flags_.request();
    const std::filesystem::path& path = request.model.path;
    if (!html_.empty()) {
      refuse_overwriting(path, html_);
      check_writable(html_);
    }
    const bool is_compiled = driver::is_compiled(path);
    if (is_compiled && compile_flags_.change_the_code())
      progress.notice("ignoring the flags for compiling: this is a package already");
    const driver::Inspection inspection = is_compiled
                                              ? driver::inspect_package(path, compile_flags_.module_name())
                                              : driver::inspect_model(request, progress);
    if (!html_.empty()) {
      OutputFile file(html_);
      file.write(inspection.html);
      file.commit();
    }
    if (json_) return inspection.json;
    return html_.empty() ? inspection.text : "";
  }

 private:
  CompileFlags compile_flags_;
  std::filesystem::path html_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> inspect_command() { return std::make_unique<InspectCommand>(); }

}  // namespace ingot::cli

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <new>

#include "cli/arguments.h"
#include "cli/commands.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace {

constexpr int kBugStatus = 1;
constexpr int kUsageStatus = 2;
constexpr int kRefusalStatus = 4;

int fail(int status, const std::string& message) {
  std::fprintf(stderr, "Error: %s\n", ingot::printable(message).c_str());
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  ingot::remove_partial_files_on_signals();
  try {
    const std::string result = ingot::cli::execute({argv + 1, argv + argc});
    std::fputs(result.c_str(), stdout);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      ingot::refuse("cannot write to stdout: {}", std::strerror(errno));
    }
    return 0;
  } catch (const ingot::cli::UsageError& error) {
    return fail(kUsageStatus, error.what());
  } catch (const ingot::UserError& error) {
    return fail(kRefusalStatus, error.what());
  } catch (const std::bad_alloc&) {
    return fail(kRefusalStatus, "out of memory; use smaller input shapes, or a machine with more");
  } catch (const std::exception& error) {
    return fail(kBugStatus,
                fmt::format("{}\nThis is a bug in ingot. Please report it, with the model and the "
                            "command.",
                            error.what()));
  }
}

#include "cli/program.h"

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <new>

#include "cli/arguments.h"
#include "cli/commands.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace ingot::cli {
namespace {

constexpr int kBugStatus = 1;
constexpr int kUsageStatus = 2;
constexpr int kRefusalStatus = 4;

int fail(int status, const std::string& message) {
  std::fprintf(stderr, "Error: %s\n", printable(message).c_str());
  return status;
}

}  // namespace

int run_program(std::vector<std::string> arguments) {
  remove_partial_files_on_signals();
  try {
    const std::string result = execute(std::move(arguments));
    std::fputs(result.c_str(), stdout);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      refuse("cannot write to stdout: {}", std::strerror(errno));
    }
    return 0;
  } catch (const UsageError& error) {
    return fail(kUsageStatus, error.what());
  } catch (const UserError& error) {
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

}  // namespace ingot::cli

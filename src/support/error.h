#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

namespace ingot {

/// Something that the user can mend. The message names the cause and the remedy; the exit status is 4.
class UserError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A bug in ingot; the exit status is 1.
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> message, Args&&... args) {
  throw UserError(fmt::format(message, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn]] void bug(fmt::format_string<Args...> message, Args&&... args) {
  throw InternalError(fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace ingot

/// States an invariant of ingot's own. It is checked in every build.
#define INGOT_CHECK(condition) \
  ((condition) ? void() : ::ingot::bug("{}:{}: {} does not hold", __FILE_NAME__, __LINE__, #condition))

#pragma once

#include <cstring>

#include "ops/common.h"
#include "support/error.h"

namespace ingot::import {

/// A refusal that is complete but for the name of the file. Any other gets its place and a remedy added.
class ErrorWithRemedy : public UserError {
 public:
  using UserError::UserError;
};

/// The kind for a model that contradicts itself, as opposed to one that needs what ingot lacks.
class IllTyped : public ErrorWithRemedy {
 public:
  explicit IllTyped(const std::string& reason) : ErrorWithRemedy(reason + std::string(kRemedy)) {}

  std::string reason() const { return {what(), std::strlen(what()) - kRemedy.size()}; }

 private:
  static constexpr std::string_view kRemedy =
      ". Check any --input-shapes, or mend the model and export it again.";
};

template <class... Args>
[[noreturn]] void refuse_with_remedy(fmt::format_string<Args...> message, Args&&... args) {
  throw ErrorWithRemedy(fmt::format(message, std::forward<Args>(args)...));
}

/// Runs `work`, and completes its refusals with `place` and a remedy.
template <class Work>
auto explain_errors(std::string_view place, const Work& work) {
  try {
    return work();
  } catch (const ErrorWithRemedy&) {
    throw;
  } catch (const ops::Unsupported& error) {
    refuse_with_remedy("{}: {}. Export the model in a form that does not need it.", place, error.what());
  } catch (const UserError& error) {
    throw IllTyped(fmt::format("{}: {}", place, error.what()));
  }
}

}  // namespace ingot::import

#pragma once

#include <chrono>
#include <cstddef>
#include <string>

namespace ingot {

/// What an http or https URL holds. Redirects are followed, to those two schemes only. Throws UserError if it
/// is larger than `most_bytes`, or has not all come within `time_limit`.
std::string download(const std::string& url, size_t most_bytes, std::chrono::milliseconds time_limit);

}  // namespace ingot

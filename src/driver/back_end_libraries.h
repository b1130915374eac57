#pragma once

#include <string_view>

#include "package/package.h"

namespace ingot::driver {

/// What a package needs to call a back end, on a machine like this one. Throws UserError if ingot was built
/// without it.
package::ExternLibrary library_of_back_end(std::string_view name);

}  // namespace ingot::driver

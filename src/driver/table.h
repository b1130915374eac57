#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ingot::driver {

using Row = std::vector<std::string>;

/// Lines of padded columns. `alignments` has a '<' or a '>' for each column.
std::string format_table(const std::vector<Row>& rows, std::string_view alignments);

}  // namespace ingot::driver

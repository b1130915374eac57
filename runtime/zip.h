// As much of the zip format as numpy.savez uses, for machines without libzip: stored members, under 2 GiB in
// all.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace ingot::runtime {

struct ZipMember {
  std::string name;
  std::span<const std::byte> data;
};

/// The members, in place. Throws Error, which calls the archive "it".
std::vector<ZipMember> index_zip(std::span<const std::byte> archive);

std::string make_zip(const std::vector<ZipMember>& members);

}  // namespace ingot::runtime

#include "runtime/mapping.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstring>

#include "runtime/runtime.h"

namespace ingot::runtime {

Mapping Mapping::of_file(const std::string& path) {
  const auto failure = [&](const char* why) { return Error("cannot read " + path + ": " + why); };
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) throw failure(std::strerror(errno));
  struct stat status{};
  const bool regular = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
  const size_t size = regular ? status.st_size : 0;
  void* address = size > 0 ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0) : nullptr;
  const int error = errno;
  close(descriptor);
  if (!regular) throw failure(S_ISDIR(status.st_mode) ? "it is a folder, not a file" : "it is not a file");
  if (address == MAP_FAILED) throw failure(std::strerror(error));
  Mapping mapping;
  mapping.whole_ = mapping.used_ = {static_cast<std::byte*>(address), size};
  return mapping;
}

Mapping Mapping::of_zeros(size_t size) {
  constexpr size_t kHugePage = 2 << 20;
  // A huge page also spreads evenly over the L2 cache's sets, which scattered small pages do not.
  const bool huge = size >= kHugePage / 8;
  const size_t length = huge ? round_up(size, kHugePage) + kHugePage : std::max<size_t>(size, 1);
  void* address = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) {
    throw Error("cannot allocate " + std::to_string(size) + " bytes: " + std::strerror(errno));
  }
  if (huge) madvise(address, length, MADV_HUGEPAGE);  // only advice: small pages work too
  const auto start = reinterpret_cast<uintptr_t>(address);
  Mapping mapping;
  mapping.whole_ = {static_cast<std::byte*>(address), length};
  mapping.used_ = mapping.whole_.subspan(huge ? round_up(start, kHugePage) - start : 0, size);
  return mapping;
}

Mapping::~Mapping() {
  if (!whole_.empty()) munmap(whole_.data(), whole_.size());
}

}  // namespace ingot::runtime

#include "support/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "support/error.h"

namespace ingot {

Bytes map_file(const std::filesystem::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) refuse("cannot read {}: {}", path.string(), std::strerror(errno));
  struct stat status {};
  const bool regular = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
  const size_t size = regular ? status.st_size : 0;
  void* address = size > 0 ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0) : nullptr;
  const int error = errno;
  close(descriptor);
  if (!regular) refuse("cannot read {}: it is not a file", path.string());
  if (address == MAP_FAILED) refuse("cannot read {}: {}", path.string(), std::strerror(error));
  if (size == 0) return {};
  return {std::shared_ptr<void>(address, [size](void* start) { munmap(start, size); }),
          {static_cast<const std::byte*>(address), size}};
}

}  // namespace ingot

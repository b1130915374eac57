#include "runtime/library.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <string>

#include "runtime/runtime.h"

namespace ingot::runtime {
namespace {

std::string path_of(int descriptor) { return "/proc/self/fd/" + std::to_string(descriptor); }

}  // namespace

// Delegating to another constructor makes the destructor run if this one throws.
Library::Library(std::span<const std::byte> image) : Library() {
  const auto failure = [](const char* why) {
    return Error(std::string("its code cannot be loaded: ") + why);
  };
  descriptor_ = memfd_create("ingot", MFD_CLOEXEC);
  if (descriptor_ < 0) throw failure(std::strerror(errno));
  while (!image.empty()) {
    const ssize_t written = write(descriptor_, image.data(), image.size());
    if (written < 0) throw failure(std::strerror(errno));
    image = image.subspan(written);
  }
  // The loader knows libraries by path, so the descriptor stays open: another package must not get its
  // number.
  handle_ = dlopen(path_of(descriptor_).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle_ == nullptr) throw failure(dlerror());
}

void* Library::find(const char* symbol) const { return dlsym(handle_, symbol); }

void* Library::require(const char* symbol) const {
  void* address = find(symbol);
  if (address == nullptr) throw Error(std::string("its code has no ") + symbol);
  return address;
}

Library::~Library() {
  if (handle_ != nullptr) dlclose(handle_);
  if (descriptor_ < 0) return;
  // Many a C++ library refuses to be unloaded, and so keeps its path for good.
  const bool stays =
      handle_ != nullptr && dlopen(path_of(descriptor_).c_str(), RTLD_NOW | RTLD_NOLOAD) != nullptr;
  if (!stays) close(descriptor_);
}

}  // namespace ingot::runtime

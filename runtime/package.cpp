#include <utility>

#include "runtime/cpu.h"
#include "runtime/package_contents.h"

namespace ingot::runtime {
namespace {

std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace

Package::Package(const std::string& path) : contents_(std::make_shared<Contents>(path)) {}

const Manifest& Package::manifest() const { return contents_->manifest(); }

Package::Contents::Contents(const std::string& path) : path_(path), file_(Mapping::of_file(path)) {
  try {
    members_ = index_tar(file_.view());
    // Parsing comes first, so that a newer format is reported as such and not as damage.
    manifest_ = parse_manifest(as_text(member(kManifestMember)));
    check_intact(kManifestMember);
    weights_ = member(kWeightsMember);
    if (std::cmp_not_equal(weights_.size(), manifest_.weight_bytes)) {
      throw Error("its weights have the wrong size");
    }
  } catch (const Error& error) {
    throw unreadable(error);
  }
}

ingot_entry Package::Contents::entry() {
  const std::lock_guard lock(loading_);
  if (!library_) {
    check_cpu();
    try {
      check_intact(kLibraryMember);
      check_intact(kWeightsMember);  // which also maps their pages ahead of the first inference
      library_.emplace(member(kLibraryMember));
    } catch (const Error& error) {
      throw unreadable(error);
    }
  }
  return library_->entry();
}

std::span<const std::byte> Package::Contents::member(std::string_view name) const {
  const auto found = members_.find(name);
  if (found == members_.end()) throw Error("it has no " + std::string(name));
  return found->second;
}

void Package::Contents::check_intact(std::string_view name) const {
  Checksum checksum;
  checksum.add(member(name));
  if (as_text(member(kChecksumsMember)).find(checksum.line(name)) == std::string_view::npos) {
    throw Error("its " + std::string(name) + " is damaged");
  }
}

void Package::Contents::check_cpu() const {
  std::string missing;
  for (const std::string& feature : manifest_.features) {
    if (!cpu_has(feature)) missing += (missing.empty() ? "" : ", ") + feature;
  }
  if (!manifest_.triple.starts_with(kArchitecture)) missing = "the architecture of " + manifest_.triple;
  if (missing.empty()) return;
  throw Error(path_ + " was compiled for '" + manifest_.target + "', and this CPU lacks " + missing +
              "; compile the model on this machine, or with --target 'llvm -mcpu=x86-64' for any x86-64 CPU");
}

Error Package::Contents::unreadable(const Error& why) const {
  return Error(path_ + " is not a usable package: " + why.what() + "; make one with `ingot compile MODEL`");
}

}  // namespace ingot::runtime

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
    intact_member(kManifestMember);
  } catch (const Error& error) {
    throw unreadable(error);
  }
}

const Package::Contents::Code& Package::Contents::code() {
  const std::lock_guard lock(loading_);
  if (code_) return *code_;
  check_cpu();
  std::optional<Code> loaded;
  try {
    loaded.emplace(load());
  } catch (const Error& error) {
    throw unreadable(error);
  }
  if (members_.contains(kExternsMember)) load_externs(loaded->externs);
  return code_.emplace(*std::move(loaded));
}

void Package::Contents::load_externs(Externs& externs) const {
  try {
    externs.load(
        as_text(intact_member(kExternsMember)), [&](std::string_view name) { return intact_member(name); },
        library_.value());
  } catch (const Error& error) {
    throw Error(path_ + " cannot run here: " + error.what());
  }
}

Package::Contents::Code Package::Contents::load() {
  const bool is_graph = manifest_.executor == "graph";
  // Checking the weights also maps their pages ahead of the first inference.
  const std::span<const std::byte> weights = intact_member(is_graph ? kParametersMember : kWeightsMember);
  const Library& library = library_.emplace(intact_member(is_graph ? kGraphLibraryMember : kLibraryMember));
  if (is_graph) return {GraphProgram(as_text(intact_member(kGraphMember)), weights, library, manifest_)};
  if (!manifest_.links_weights && std::cmp_not_equal(weights.size(), manifest_.weight_bytes)) {
    throw Error("its weights have the wrong size");
  }
  return {.entry = reinterpret_cast<ingot_entry>(library.require(INGOT_ENTRY_SYMBOL)),
          .weights = manifest_.links_weights ? library.require(INGOT_WEIGHTS_SYMBOL) : weights.data()};
}

std::span<const std::byte> Package::Contents::member(std::string_view name) const {
  const auto found = members_.find(name);
  if (found == members_.end()) throw Error("it has no " + std::string(name));
  return found->second;
}

std::span<const std::byte> Package::Contents::intact_member(std::string_view name) const {
  Checksum checksum;
  checksum.add(member(name));
  if (as_text(member(kChecksumsMember)).find(checksum.line(name)) == std::string_view::npos) {
    throw Error("its " + std::string(name) + " is damaged");
  }
  return member(name);
}

void Package::Contents::check_cpu() const {
  std::string missing;
  for (const std::string& feature : manifest_.features) {
    if (!cpu_has(feature)) missing += (missing.empty() ? "" : ", ") + feature;
  }
  if (!manifest_.triple.starts_with(kArchitecture)) {
    throw Error(path_ + " was compiled for " + manifest_.triple + ", and this CPU has the architecture " +
                std::string(kArchitecture) + "; compile the model on this machine" +
                (manifest_.triple.starts_with("aarch64") ? ", or use `ingot run --device qemu`" : ""));
  }
  if (missing.empty()) return;
  throw Error(path_ + " was compiled for '" + manifest_.target + "', and this CPU lacks " + missing +
              "; compile the model on this machine, or with --target 'llvm -mtriple=" + manifest_.triple +
              "' for any such CPU");
}

Error Package::Contents::unreadable(const Error& why) const {
  return Error(path_ + " is not a usable package: " + why.what() + "; make one with `ingot compile MODEL`");
}

}  // namespace ingot::runtime

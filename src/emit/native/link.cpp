#include "emit/native/link.h"

#include <lld/Common/Driver.h>
#include <llvm/Object/ArchiveWriter.h>

#include <algorithm>
#include <mutex>

#include "emit/native/native.h"
#include "support/error.h"
#include "support/process.h"

LLD_HAS_DRIVER(elf)

// lld 19 keeps these from one link to the next, although it frees what they point to. A relocatable link does
// not set them anew, but writes through them. Its header for them is not installed.
// NOLINTBEGIN(readability-identifier-naming)
namespace lld::elf {
class Defined;
struct ElfSym {
  static Defined *bss, *etext1, *etext2, *edata1, *edata2, *end1, *end2, *globalOffsetTable, *relaIpltStart,
      *relaIpltEnd, *tlsModuleBase;

  static void forget() {
    bss = etext1 = etext2 = edata1 = edata2 = end1 = end2 = nullptr;
    globalOffsetTable = relaIpltStart = relaIpltEnd = tlsModuleBase = nullptr;
  }
};
}  // namespace lld::elf
// NOLINTEND(readability-identifier-naming)

namespace ingot::emit {
namespace {

void require_written(const std::error_code& error) {
  if (error) refuse("cannot write temporary files: {}; set TMPDIR to a folder with room", error.message());
}

void save(const std::string& path, const Pieces& pieces) {
  std::error_code error;
  llvm::raw_fd_ostream file(path, error);
  require_written(error);
  for (const Bytes& piece : pieces) file << as_text(piece);
  file.close();
  error = file.error();
  file.clear_error();
  require_written(error);
}

Bytes link(std::vector<std::string> words, const std::vector<Pieces>& objects, bool are_users = false) {
  const TemporaryFolder folder;  // lld reads and writes only files
  const std::string output = folder.path() / "linked";
  words.insert(words.begin(), {"ld.lld", "--threads=1", "-z", "noexecstack", "-o", output});
  for (const Pieces& object : objects) {
    save(words.emplace_back(folder.path() / fmt::format("{}.o", words.size())), object);
  }

  std::vector<const char*> arguments;
  arguments.reserve(words.size());
  for (const std::string& word : words) arguments.push_back(word.c_str());
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  static std::mutex lld_is_not_reentrant;
  const std::scoped_lock lock(lld_is_not_reentrant);
  lld::elf::ElfSym::forget();
  if (lld::lldMain(arguments, stream, stream, {{lld::Gnu, &lld::elf::link}}).retCode != 0) {
    const std::error_code full = std::make_error_code(std::errc::no_space_on_device);
    if (messages.find(full.message()) != std::string::npos) require_written(full);
    if (are_users) refuse("the object files do not link into a shared library: {}", messages);
    bug("linking failed: {}", messages);
  }
  return map_file(output);
}

std::vector<Pieces> as_pieces(const std::vector<std::string>& objects) {
  std::vector<Pieces> files(objects.size());
  std::ranges::transform(objects, files.begin(), [](const std::string& object) {
    return Pieces{{nullptr, std::as_bytes(std::span(object))}};
  });
  return files;
}

}  // namespace

Bytes link_library(const std::vector<std::string>& objects) {
  return link({"-shared", "--no-undefined"}, as_pieces(objects));
}

Bytes join_objects(const std::vector<std::string>& objects) { return link({"-r"}, as_pieces(objects)); }

Bytes link_program(const std::string& object) { return link({"-static"}, as_pieces({object})); }

Bytes link_shared(const Pieces& object, const std::string& soname) {
  // Android's pages may be larger than 4 KiB on any architecture.
  std::vector<std::string> words = {"-shared", "--no-undefined", "-z", "max-page-size=65536"};
  if (!soname.empty()) words.push_back("--soname=" + soname);
  return link(std::move(words), {object});
}

Bytes link_users(const std::vector<Bytes>& objects) {
  std::vector<Pieces> files;
  files.reserve(objects.size());
  for (const Bytes& object : objects) files.push_back({object});
  return link({"-shared", "-Bsymbolic"}, files, /*are_users=*/true);
}

Bytes make_archive(const Pieces& object, const std::string& member) {
  const TemporaryFolder folder;
  const std::string input = folder.path() / "object";
  const std::string output = folder.path() / "archive";
  save(input, object);
  const Bytes contents = map_file(input);
  const llvm::NewArchiveMember added(llvm::MemoryBufferRef(as_text(contents), member));
  require_written(llvm::errorToErrorCode(
      llvm::writeArchive(output, added, llvm::SymtabWritingMode::NormalSymtab, llvm::object::Archive::K_GNU,
                         /*Deterministic=*/true, /*Thin=*/false)));
  return map_file(output);
}

}  // namespace ingot::emit

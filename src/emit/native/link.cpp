#include <lld/Common/Driver.h>
#include <llvm/ADT/ScopeExit.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>

#include <mutex>

#include "emit/native/native.h"
#include "support/error.h"

LLD_HAS_DRIVER(elf)

namespace ingot::emit {
namespace {

void require_written(const std::error_code& error) {
  if (error) refuse("cannot write temporary files: {}; set TMPDIR to a folder with room", error.message());
}

}  // namespace

Bytes link_library(const std::vector<std::string>& objects) {
  // lld reads and writes only files.
  llvm::SmallString<128> folder;
  require_written(llvm::sys::fs::createUniqueDirectory("ingot", folder));
  const auto clean_up =
      llvm::make_scope_exit([&] { std::ignore = llvm::sys::fs::remove_directories(folder); });
  const std::string library = fmt::format("{}/model.so", folder.c_str());
  std::vector<std::string> words = {"ld.lld",      "-shared", "--no-undefined", "--threads=1", "-z",
                                    "noexecstack", "-o",      library};
  for (const std::string& object : objects) {
    std::error_code error;
    llvm::raw_fd_ostream file(words.emplace_back(fmt::format("{}/{}.o", folder.c_str(), words.size())),
                              error);
    require_written(error);
    file << object;
    file.close();
    error = file.error();
    file.clear_error();
    require_written(error);
  }

  std::vector<const char*> arguments;
  arguments.reserve(words.size());
  for (const std::string& word : words) arguments.push_back(word.c_str());
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  static std::mutex lld_is_not_reentrant;
  const std::scoped_lock lock(lld_is_not_reentrant);
  if (lld::lldMain(arguments, stream, stream, {{lld::Gnu, &lld::elf::link}}).retCode != 0) {
    bug("linking failed: {}", messages);
  }
  const auto linked = llvm::MemoryBuffer::getFile(library);
  require_written(linked.getError());
  return Bytes::own((*linked)->getBuffer().str());
}

}  // namespace ingot::emit

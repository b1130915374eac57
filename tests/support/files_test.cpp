#include "support/files.h"

#include <sys/resource.h>

#include <csignal>

#include "fixtures/errors.h"
#include "fixtures/folder.h"
#include "support/archive.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

class Files : public ::testing::Test {
 protected:
  void expect_untouched() const {
    EXPECT_EQ(folder.read("out"), "old");
    EXPECT_EQ(folder.size(), 1);
  }

  fixtures::Folder folder;
  std::string path = folder.write("out", "old");
};

TEST_F(Files, NamesWhatCannotBeReadOrWritten) {
  EXPECT_ERROR(UserError, map_file(folder / "absent"), "absent: No such file");
  EXPECT_ERROR(UserError, map_file(folder / ""), "is a folder");
  EXPECT_ERROR(UserError, check_writable(folder / "absent/out"), "absent/out: No such file");
  EXPECT_ERROR(UserError, check_writable(folder / ""), "Is a directory");
  EXPECT_ERROR(UserError, refuse_overwriting(path, folder / "./out"), "would destroy");
}

TEST_F(Files, RecognisesFailedDownloads) {
  const auto check = [&](std::string_view text) {
    refuse_placeholder("m", map_file(folder.write("m", text)));
  };
  EXPECT_ERROR(UserError, check(""), "m is empty");
  EXPECT_ERROR(UserError, check("version https://git-lfs.github.com/spec/v1\n"), "git lfs pull");
  EXPECT_ERROR(UserError, check("\n\n<!DOCTYPE html>"), "web page");
  EXPECT_NO_THROW(check("\x08\x07"));
}

TEST_F(Files, AnUncommittedFileChangesNothing) {
  OutputFile(path).write("new");
  expect_untouched();
}

TEST_F(Files, CommitFollowsLinksAndKeepsPermissions) {
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("out", folder / "link");
  folder.write("link", "new");
  EXPECT_EQ(folder.read("out"), "new");
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(folder.size(), 2);
}

TEST_F(Files, AnInterruptChangesNothing) {
  const auto interrupted = [&] {
    std::signal(SIGINT, SIG_DFL);
    remove_partial_files_on_signals();
    OutputFile file(path);
    file.write("new");
    std::raise(SIGINT);
  };
  EXPECT_EXIT(interrupted(), ::testing::KilledBySignal(SIGINT), "");
  expect_untouched();
}

TEST_F(Files, RunningOutOfSpaceChangesNothing) {
  const auto overflow = [&] {
    remove_partial_files_on_signals();
    const rlimit limit = {4096, 4096};
    setrlimit(RLIMIT_FSIZE, &limit);
    try {
      OutputFile file(path);
      ArchiveWriter(file, ArchiveWriter::Format::Tar).add("big", {Bytes::own(std::string(10000, 'x'))});
    } catch (const UserError& error) {
      std::fputs(error.what(), stderr);
      _exit(4);
    }
  };
  EXPECT_EXIT(overflow(), ::testing::ExitedWithCode(4), "cannot write .*out: File too large");
  expect_untouched();
}

}  // namespace
}  // namespace ingot

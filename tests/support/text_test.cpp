#include "support/text.h"

#include <gmock/gmock.h>
#include <pty.h>
#include <unistd.h>

#include "support/progress.h"

namespace ingot {
namespace {

TEST(Text, SuggestsTheNearestNameOrListsAll) {
  const std::vector<std::string> known = {"mattr", "mcpu", "mtriple"};
  EXPECT_EQ(suggestion("CPU", known), "did you mean 'mcpu'?");
  EXPECT_EQ(suggestion("mtripel", known), "did you mean 'mtriple'?");
  EXPECT_EQ(suggestion("zzzzz", known), "choose from: mattr, mcpu, mtriple");
}

TEST(Text, SplitsParsesAndEscapes) {
  EXPECT_THAT(split(" a b, c,, ", ','), ::testing::ElementsAre("a b", "c"));
  EXPECT_EQ(parse_integer("-12"), -12);
  for (const char* text : {"", "1x", "1.0", "99999999999999999999"})
    EXPECT_EQ(parse_integer(text), std::nullopt);
  EXPECT_EQ(printable("é\x1b[2J\n"), "é\\x1b[2J\n");
}

TEST(Progress, ShowsOnATerminalAndErasesItself) {
  int screen = -1;
  int terminal = -1;
  ASSERT_EQ(openpty(&screen, &terminal, nullptr, nullptr, nullptr), 0);
  std::FILE* stream = fdopen(terminal, "w");
  std::string shown;
  const auto read_until = [&](std::string_view ending) {
    for (char letter = 0; !shown.ends_with(ending) && read(screen, &letter, 1) == 1;) shown += letter;
  };
  {
    const Progress quick(stream, std::chrono::hours(1));
  }
  std::fputs("quiet", stream);
  {
    Progress slow(stream, std::chrono::milliseconds(0));
    slow.stage("folding", 3);
    slow.advance();
    read_until("folding [######              ] 1/3");
  }
  std::fputs("end", stream);
  std::fflush(stream);
  read_until("end");
  EXPECT_THAT(shown, ::testing::StartsWith("quiet"));
  EXPECT_THAT(shown, ::testing::EndsWith(" s)\r\x1b[Kend"));
  std::fclose(stream);
  close(screen);
}

}  // namespace
}  // namespace ingot

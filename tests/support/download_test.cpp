#include "support/download.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdlib>

#include "fixtures/errors.h"
#include "support/error.h"

namespace ingot {
namespace {

// The rest is tested through the command line, against a real server.
TEST(Download, GivesUpOnASilentServer) {
  setenv("no_proxy", "*", /*replace=*/1);
  const int server = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  ASSERT_EQ(bind(server, reinterpret_cast<sockaddr*>(&address), size), 0);
  ASSERT_EQ(listen(server, 1), 0);
  ASSERT_EQ(getsockname(server, reinterpret_cast<sockaddr*>(&address), &size), 0);
  const std::string url = fmt::format("http://127.0.0.1:{}/", ntohs(address.sin_port));
  EXPECT_ERROR(UserError, download(url, 100, std::chrono::milliseconds(50)), "timed out");
  close(server);
}

}  // namespace
}  // namespace ingot

#include "support/download.h"

#include <curl/curl.h>

#include <array>
#include <memory>

#include "support/error.h"

namespace ingot {
namespace {

constexpr const char* kSchemes = "http,https";
constexpr long kMostRedirects = 5;

struct Body {
  std::string text;
  size_t most_bytes = 0;
};

size_t append(const char* data, size_t /*item_size*/, size_t count, Body* body) {
  if (body->text.size() + count > body->most_bytes) return 0;
  body->text.append(data, count);
  return count;
}

}  // namespace

std::string download(const std::string& url, size_t most_bytes, std::chrono::milliseconds time_limit) {
  const std::unique_ptr<CURL, void (*)(CURL*)> handle(curl_easy_init(), curl_easy_cleanup);
  const auto set = [&](CURLoption option, auto value) {
    INGOT_CHECK(curl_easy_setopt(handle.get(), option, value) == CURLE_OK);
  };
  Body body{.most_bytes = most_bytes};
  std::array<char, CURL_ERROR_SIZE> detail{};
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_PROTOCOLS_STR, kSchemes);
  set(CURLOPT_REDIR_PROTOCOLS_STR, kSchemes);
  set(CURLOPT_FOLLOWLOCATION, 1L);
  set(CURLOPT_MAXREDIRS, kMostRedirects);
  set(CURLOPT_FAILONERROR, 1L);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_TIMEOUT_MS, static_cast<long>(time_limit.count()));
  set(CURLOPT_ERRORBUFFER, detail.data());
  set(CURLOPT_WRITEFUNCTION, append);
  set(CURLOPT_WRITEDATA, &body);

  const CURLcode status = curl_easy_perform(handle.get());
  if (status == CURLE_OK) return body.text;
  if (status == CURLE_WRITE_ERROR)
    refuse("{} is larger than the limit of {} bytes; check the address", url, most_bytes);
  refuse("cannot download {}: {}; check the address, or save it and name the file", url,
         detail[0] != '\0' ? detail.data() : curl_easy_strerror(status));
}

}  // namespace ingot

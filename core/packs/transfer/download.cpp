#include <curl/curl.h>
#include <fmt/format.h>

#include <memory>
#include <stdexcept>

#include "core/http/certificates.hpp"
#include "core/packs/transfer.hpp"

namespace core::packs {
namespace {

constexpr long kMostRedirects = 10;
constexpr long kPatienceSeconds = 30;

bool is_on_this_machine(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parts(curl_url(), curl_url_cleanup);
  char* part = nullptr;
  if (curl_url_set(parts.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK ||
      curl_url_get(parts.get(), CURLUPART_HOST, &part, 0) != CURLUE_OK) {
    throw std::runtime_error("it is not a well-formed URL");
  }
  const std::string host = part;
  curl_free(part);
  return host == "localhost" || host == "127.0.0.1" || host == "[::1]";
}

struct ResponseBody {
  const TakeBytes& take;
  size_t room = kMaxArchiveBytes;
  std::exception_ptr failure{};  // which must not pass through libcurl
};

size_t append(const char* data, size_t /*one*/, size_t count, void* response) {
  auto& body = *static_cast<ResponseBody*>(response);
  if (count > body.room) return 0;
  body.room -= count;
  try {
    body.take({data, count});
  } catch (const std::exception&) {
    body.failure = std::current_exception();
    return 0;
  }
  return count;
}

}  // namespace

void download(const std::string& url, const TakeBytes& take) {
  const bool is_local = is_on_this_machine(url);
  if (!is_local && !url.starts_with("https://"))
    throw std::runtime_error("it is not https, and its host is not localhost");

  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl(curl_easy_init(), curl_easy_cleanup);
  const auto set = [&](CURLoption option, auto value) {
    if (const CURLcode code = curl_easy_setopt(curl.get(), option, value); code != CURLE_OK)
      throw std::runtime_error(curl_easy_strerror(code));
  };
  ResponseBody body{take};
  char why[CURL_ERROR_SIZE] = "";
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "https,http");
  set(CURLOPT_FOLLOWLOCATION, 1L);
  set(CURLOPT_REDIR_PROTOCOLS_STR, "https");
  set(CURLOPT_MAXREDIRS, kMostRedirects);
  set(CURLOPT_FAILONERROR, 1L);
  set(CURLOPT_NETRC, static_cast<long>(CURL_NETRC_OPTIONAL));
  set(CURLOPT_CONNECTTIMEOUT, kPatienceSeconds);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, kPatienceSeconds);
  set(CURLOPT_MAXFILESIZE_LARGE, static_cast<curl_off_t>(kMaxArchiveBytes));
  set(CURLOPT_WRITEFUNCTION, append);
  set(CURLOPT_WRITEDATA, &body);
  set(CURLOPT_ERRORBUFFER, +why);
  if (is_local) set(CURLOPT_NOPROXY, "localhost,127.0.0.1,::1");
  if (const char* file = certificates()) set(CURLOPT_CAINFO, file);

  const CURLcode code = curl_easy_perform(curl.get());
  if (body.failure) std::rethrow_exception(body.failure);
  if (code == CURLE_FILESIZE_EXCEEDED || code == CURLE_WRITE_ERROR)
    throw std::runtime_error(fmt::format("it is past the limit of {} MiB", kMaxArchiveBytes >> 20));
  if (code != CURLE_OK) throw std::runtime_error(*why != '\0' ? why : curl_easy_strerror(code));
}

}  // namespace core::packs

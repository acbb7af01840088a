#include <curl/curl.h>

#include <memory>

#include "core/http/certificates.hpp"
#include "core/http/request.hpp"

namespace core {
namespace {

constexpr long kConnectSeconds = 10;
constexpr long kWholeSeconds = 30;

bool is_url(const std::string& text) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parts(curl_url(), curl_url_cleanup);
  return (text.starts_with("http://") || text.starts_with("https://")) &&
         curl_url_set(parts.get(), CURLUPART_URL, text.c_str(), 0) == CURLUE_OK;
}

size_t append(const char* data, size_t /*one*/, size_t count, void* body) {
  auto& bytes = *static_cast<std::string*>(body);
  if (count > kMostAnswerBytes - bytes.size()) return 0;
  bytes.append(data, count);
  return count;
}

int should_abort(void* is_cancelled, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return *static_cast<const std::atomic<bool>*>(is_cancelled) ? 1 : 0;
}

HttpResponse send(const HttpRequest& request, const std::atomic<bool>& is_cancelled) {
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl(curl_easy_init(), curl_easy_cleanup);
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(nullptr, curl_slist_free_all);
  for (const std::string& header : request.headers) headers.reset(curl_slist_append(headers.release(), header.c_str()));
  CURLcode code = CURLE_OK;
  const auto set = [&](CURLoption option, auto value) {
    if (code == CURLE_OK) code = curl_easy_setopt(curl.get(), option, value);
  };
  HttpResponse response;
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "https,http");
  set(CURLOPT_HTTPHEADER, headers.get());
  if (request.method == "HEAD") {
    set(CURLOPT_NOBODY, 1L);
  } else if (request.method != "GET" || !request.body.empty()) {
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    set(CURLOPT_POSTFIELDS, request.body.data());
    set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  }
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  set(CURLOPT_TIMEOUT, kWholeSeconds);
  set(CURLOPT_WRITEFUNCTION, append);
  set(CURLOPT_WRITEDATA, &response.body);
  set(CURLOPT_XFERINFOFUNCTION, should_abort);
  set(CURLOPT_XFERINFODATA, &is_cancelled);
  set(CURLOPT_NOPROGRESS, 0L);
  if (const char* file = certificates()) set(CURLOPT_CAINFO, file);
  if (code == CURLE_OK) code = curl_easy_perform(curl.get());

  if (code == CURLE_WRITE_ERROR) return {HttpResponse::kNoAnswer, "the answer is past the limit of 1 MiB"};
  if (code != CURLE_OK) return {HttpResponse::kNoAnswer, curl_easy_strerror(code)};
  long status = 0;
  curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &status);
  response.status = status;
  return response;
}

}  // namespace
}  // namespace core

extern "C" [[gnu::visibility("default")]] const core::HttpModule sslrun_http = {core::is_url, core::send};

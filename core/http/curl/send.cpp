#include <curl/curl.h>

#include <memory>

#include "core/http/curl/exchange.hpp"
#include "core/http/request.hpp"

namespace core {
namespace {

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

size_t hand_over(const char* data, size_t /*one*/, size_t count, void* download) {
  return static_cast<HttpDownload*>(download)->take({data, count}) ? count : 0;
}

HttpResponse download(HttpDownload& wanted) {
  const CurlHandle curl(curl_easy_init());
  Exchange exchange(curl.get(), wanted.url, wanted.headers);
  exchange.set(CURLOPT_NOBODY, wanted.take ? 0L : 1L);
  exchange.follow_redirects(wanted.url);
  exchange.set(CURLOPT_FAILONERROR, 1L);
  exchange.set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  exchange.set(CURLOPT_LOW_SPEED_TIME, kWholeSeconds);
  exchange.set(CURLOPT_RESUME_FROM_LARGE, static_cast<curl_off_t>(wanted.offset));
  exchange.set(CURLOPT_WRITEFUNCTION, hand_over);
  exchange.set(CURLOPT_WRITEDATA, &wanted);
  const CURLcode code = exchange.perform();
  wanted.answer_headers = exchange.answer_headers(0, kMostRedirects);
  if (code == CURLE_RANGE_ERROR) return {kRangeRefused};
  if (code == CURLE_OK || code == CURLE_HTTP_RETURNED_ERROR) return {exchange.status()};
  return {HttpResponse::kNoAnswer, curl_easy_strerror(code)};
}

HttpResponse send(const HttpRequest& request, const std::atomic<bool>& is_cancelled) {
  const CurlHandle curl(curl_easy_init());
  Exchange exchange(curl.get(), request.url, request.headers);
  const auto set = [&](CURLoption option, auto value) { exchange.set(option, value); };
  HttpResponse response;
  if (request.method == "HEAD") {
    set(CURLOPT_NOBODY, 1L);
  } else if (request.method != "GET" || !request.body.empty()) {
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    set(CURLOPT_POSTFIELDS, request.body.data());
    set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  }
  set(CURLOPT_TIMEOUT, kWholeSeconds);
  set(CURLOPT_WRITEFUNCTION, append);
  set(CURLOPT_WRITEDATA, &response.body);
  set(CURLOPT_XFERINFOFUNCTION, should_abort);
  set(CURLOPT_XFERINFODATA, &is_cancelled);
  set(CURLOPT_NOPROGRESS, 0L);
  const CURLcode code = exchange.perform();

  if (code == CURLE_WRITE_ERROR) return {HttpResponse::kNoAnswer, "the answer is past the limit of 1 MiB"};
  if (code != CURLE_OK) return {HttpResponse::kNoAnswer, curl_easy_strerror(code)};
  response.status = exchange.status();
  return response;
}

}  // namespace
}  // namespace core

extern "C"
    [[gnu::visibility("default")]] const core::HttpModule sslrun_http = {core::is_url, core::send, core::download};

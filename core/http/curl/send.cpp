#include <curl/curl.h>

#include <algorithm>
#include <cctype>
#include <memory>

#include "core/http/certificates.hpp"
#include "core/http/request.hpp"

namespace core {
namespace {

constexpr long kConnectSeconds = 10;
constexpr long kWholeSeconds = 30;
constexpr long kMostRedirects = 10;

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

class Exchange {
 public:
  Exchange(const std::string& url, const std::vector<std::string>& headers) {
    for (const std::string& header : headers) headers_.reset(curl_slist_append(headers_.release(), header.c_str()));
    set(CURLOPT_URL, url.c_str());
    set(CURLOPT_PROTOCOLS_STR, "https,http");
    set(CURLOPT_HTTPHEADER, headers_.get());
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
    if (const char* file = certificates()) set(CURLOPT_CAINFO, file);
  }

  void set(CURLoption option, auto value) {
    if (code_ == CURLE_OK) code_ = curl_easy_setopt(curl_.get(), option, value);
  }

  CURLcode perform() { return code_ == CURLE_OK ? curl_easy_perform(curl_.get()) : code_; }

  int64_t status() const {
    long status = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &status);
    return status;
  }

  std::map<std::string, std::string> answer_headers() const {
    std::map<std::string, std::string> all;
    for (int request = 0; request <= kMostRedirects; ++request) {
      for (curl_header* each = nullptr;
           (each = curl_easy_nextheader(curl_.get(), CURLH_HEADER, request, each)) != nullptr;) {
        std::string name = each->name;
        std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
        all[name] = each->value;
      }
    }
    return all;
  }

 private:
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl_{curl_easy_init(), curl_easy_cleanup};
  CURLcode code_ = CURLE_OK;
};

size_t hand_over(const char* data, size_t /*one*/, size_t count, void* download) {
  return static_cast<HttpDownload*>(download)->take({data, count}) ? count : 0;
}

HttpResponse download(HttpDownload& wanted) {
  Exchange exchange(wanted.url, wanted.headers);
  exchange.set(CURLOPT_NOBODY, wanted.take ? 0L : 1L);
  exchange.set(CURLOPT_FOLLOWLOCATION, 1L);
  exchange.set(CURLOPT_MAXREDIRS, kMostRedirects);
  exchange.set(CURLOPT_REDIR_PROTOCOLS_STR, wanted.url.starts_with("https:") ? "https" : "https,http");
  exchange.set(CURLOPT_FAILONERROR, 1L);
  exchange.set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  exchange.set(CURLOPT_LOW_SPEED_TIME, kWholeSeconds);
  exchange.set(CURLOPT_RESUME_FROM_LARGE, static_cast<curl_off_t>(wanted.offset));
  exchange.set(CURLOPT_WRITEFUNCTION, hand_over);
  exchange.set(CURLOPT_WRITEDATA, &wanted);
  const CURLcode code = exchange.perform();
  wanted.answer_headers = exchange.answer_headers();
  if (code == CURLE_RANGE_ERROR) return {kRangeRefused};
  if (code == CURLE_OK || code == CURLE_HTTP_RETURNED_ERROR) return {exchange.status()};
  return {HttpResponse::kNoAnswer, curl_easy_strerror(code)};
}

HttpResponse send(const HttpRequest& request, const std::atomic<bool>& is_cancelled) {
  Exchange exchange(request.url, request.headers);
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

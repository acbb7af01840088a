// The options and the answer of one request of libcurl's.
#pragma once

#include <curl/curl.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/http/certificates.hpp"

namespace core {

constexpr long kConnectSeconds = 10;
constexpr long kMostRedirects = 10;

struct CurlCleanup {
  void operator()(CURL* curl) const { curl_easy_cleanup(curl); }
};
using CurlHandle = std::unique_ptr<CURL, CurlCleanup>;

class Exchange {
 public:
  Exchange(CURL* curl, const std::string& url, const std::vector<std::string>& headers) : curl_(curl) {
    for (const std::string& header : headers) headers_.reset(curl_slist_append(headers_.release(), header.c_str()));
    set(CURLOPT_URL, url.c_str());
    set(CURLOPT_PROTOCOLS_STR, "https,http");
    set(CURLOPT_HTTPHEADER, headers_.get());
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
    if (const char* file = certificates()) set(CURLOPT_CAINFO, file);
  }

  void set(CURLoption option, auto value) {
    if (code_ == CURLE_OK) code_ = curl_easy_setopt(curl_, option, value);
  }

  // Never from HTTPS to plain HTTP.
  void follow_redirects(const std::string& url) {
    set(CURLOPT_FOLLOWLOCATION, 1L);
    set(CURLOPT_MAXREDIRS, kMostRedirects);
    set(CURLOPT_REDIR_PROTOCOLS_STR, url.starts_with("https:") ? "https" : "https,http");
  }

  CURLcode perform() { return code_ == CURLE_OK ? curl_easy_perform(curl_) : code_; }

  int64_t status() const {
    long status = 0;
    curl_easy_getinfo(curl_, CURLINFO_RESPONSE_CODE, &status);
    return status;
  }

  // Of those answers on the way, in lower case. A later one replaces an earlier, and -1 stands for the last.
  std::map<std::string, std::string> answer_headers(int first, int last) const {
    std::map<std::string, std::string> all;
    for (int request = first; request <= last; ++request) {
      for (curl_header* each = nullptr; (each = curl_easy_nextheader(curl_, CURLH_HEADER, request, each)) != nullptr;) {
        std::string name = each->name;
        std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
        all[name] = each->value;
      }
    }
    return all;
  }

 private:
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{nullptr, curl_slist_free_all};
  CURL* curl_;
  CURLcode code_ = CURLE_OK;
};

}  // namespace core

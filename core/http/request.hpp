// One HTTP exchange. libcurl brings many libraries, so it is in a module that only a run with a request loads.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace core {

constexpr size_t kMostHttpBytes = size_t{256} << 20;  // of a request's body
constexpr size_t kMostAnswerBytes = size_t{1} << 20;

struct HttpRequest {
  std::string method;
  std::string url;  // it may be a secret, so no message holds more of it than the host
  std::vector<std::string> headers;
  std::string body;
};

struct HttpResponse {
  static constexpr int64_t kUnderWay = 0;
  static constexpr int64_t kNoAnswer = -1;

  int64_t status = kUnderWay;
  std::string body{};  // without an answer, the reason
};

// A GET of any size, or a HEAD, that follows redirects. Only the first host gets an Authorization header.
struct HttpDownload {
  std::string url;
  std::vector<std::string> headers;
  std::function<bool(std::string_view)> take{};  // false ends it; without this, it is a HEAD
  int64_t offset = 0;

  // Those of all answers on the way, in lower case. A later one replaces an earlier.
  std::map<std::string, std::string> answer_headers{};
};

constexpr int64_t kRangeRefused = 416;

// The module's one symbol, sslrun_http.
struct HttpModule {
  bool (*is_url)(const std::string& text);
  HttpResponse (*send)(const HttpRequest& request, const std::atomic<bool>& is_cancelled);
  HttpResponse (*download)(HttpDownload& download);
};

// Loads the module. Throws std::runtime_error.
const HttpModule& http_module();

}  // namespace core

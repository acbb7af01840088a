// One HTTP exchange. libcurl brings many libraries, so it is in a module that only a run with a request loads.
#pragma once

#include <atomic>
#include <cstdint>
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

// The module's one symbol, sslrun_http.
struct HttpModule {
  bool (*is_url)(const std::string& text);
  HttpResponse (*send)(const HttpRequest& request, const std::atomic<bool>& is_cancelled);
};

}  // namespace core

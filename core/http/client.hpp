// Requests that a thread of their own sends, one after another, so that no server can hold up their sender.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "core/http/request.hpp"

namespace core {

class HttpClient {
 public:
  // One that does not send says `why_not` in place of each answer. Throws if the module cannot be loaded.
  explicit HttpClient(std::string why_not = "");
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;

  // Gives what is still queued a few seconds, and warns of what is then lost.
  ~HttpClient();

  // Gives the request's number. Throws if it is malformed. With a full queue, its answer is that there is none.
  int64_t submit(HttpRequest request);

  // Throws for a number that `submit` has not given. Only the newest answers are kept.
  HttpResponse response(int64_t number, double wait_seconds);

 private:
  void work();
  void answer(int64_t number, HttpResponse response);

  const HttpModule& module_;
  const std::string why_not_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<int64_t, HttpRequest> queue_;  // with the one under way
  size_t queued_bytes_ = 0;
  std::map<int64_t, HttpResponse> answers_;
  int64_t submitted_ = 0;
  std::atomic<bool> is_closing_ = false;
  std::jthread worker_;  // last, so that it ends first
};

}  // namespace core

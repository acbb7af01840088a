#include "core/http/client.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/install_paths.hpp"
#include "core/base/problems.hpp"
#include "core/base/shared_library.hpp"
#include "core/base/text.hpp"

namespace core {
namespace {

constexpr size_t kMostQueued = 256;
constexpr size_t kMostAnswersKept = 256;
constexpr double kLongestWait = 60;
constexpr std::chrono::seconds kWaitAtTheEnd(10);

void check(const HttpRequest& request, const HttpModule& module) {
  if (!is_name(request.method))
    throw std::runtime_error(fmt::format("the method is {}, expected one such as POST", in_quotes(request.method)));
  if (!module.is_url(request.url))
    throw std::runtime_error("the URL is malformed, expected http://HOST/PATH or https://HOST/PATH");
  for (const std::string& header : request.headers) {
    if (!is_name(header.substr(0, header.find(':')), "-") || header.find(':') == std::string::npos ||
        header.find_first_of("\r\n") != std::string::npos)
      throw std::runtime_error("a header is malformed, expected one line of the form Name: value");
  }
  if (request.body.size() > kMostHttpBytes)
    throw std::runtime_error(fmt::format("the body is past the limit of {} MiB", kMostHttpBytes >> 20));
}

}  // namespace

const HttpModule& http_module() {
  return *static_cast<const HttpModule*>(load_symbol(install_root() / "lib/sslrun/http.so", "sslrun_http"));
}

HttpClient::HttpClient(std::string why_not) : module_(http_module()), why_not_(std::move(why_not)) {}

HttpClient::~HttpClient() {
  std::unique_lock lock(mutex_);
  if (!changed_.wait_for(lock, kWaitAtTheEnd, [&] { return queue_.empty(); }))
    tell("warning: " + counted(std::ssize(queue_), "HTTP request") + " of hooks had no answer when the run ended");
  is_closing_ = true;
  changed_.notify_all();
}

int64_t HttpClient::submit(HttpRequest request) {
  check(request, module_);
  const std::scoped_lock lock(mutex_);
  const int64_t number = ++submitted_;
  if (!why_not_.empty()) {
    answer(number, {HttpResponse::kNoAnswer, why_not_});
  } else if (queue_.size() >= kMostQueued || queued_bytes_ + request.body.size() > kMostHttpBytes) {
    answer(number, {HttpResponse::kNoAnswer, "it was not sent, since too many requests are waiting"});
  } else {
    queued_bytes_ += request.body.size();
    queue_[number] = std::move(request);
    if (!worker_.joinable()) worker_ = std::jthread([this] { work(); });
    changed_.notify_all();
  }
  return number;
}

HttpResponse HttpClient::response(int64_t number, double wait_seconds) {
  std::unique_lock lock(mutex_);
  if (number < 1 || number > submitted_) throw std::runtime_error(fmt::format("there is no request {}", number));
  const std::chrono::duration<double> wait(wait_seconds > 0 ? std::min(wait_seconds, kLongestWait) : 0);
  if (!changed_.wait_for(lock, wait, [&] { return !queue_.contains(number); })) return {};
  const auto found = answers_.find(number);
  return found != answers_.end() ? found->second
                                 : HttpResponse{HttpResponse::kNoAnswer, "its answer is no longer kept"};
}

void HttpClient::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return is_closing_ || !queue_.empty(); });
    if (is_closing_) return;
    const auto next = queue_.begin();
    lock.unlock();
    HttpResponse response = module_.send(next->second, is_closing_);
    lock.lock();
    answer(next->first, std::move(response));
    queued_bytes_ -= next->second.body.size();
    queue_.erase(next);
    changed_.notify_all();
  }
}

void HttpClient::answer(int64_t number, HttpResponse response) {
  if (answers_.size() >= kMostAnswersKept) answers_.erase(answers_.begin());
  answers_[number] = std::move(response);
}

}  // namespace core

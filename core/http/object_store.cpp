#include "core/http/object_store.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <thread>

#include "core/base/clock.hpp"
#include "core/base/install_paths.hpp"
#include "core/base/shared_library.hpp"
#include "core/base/signals.hpp"

namespace core {
namespace {

constexpr size_t kMostListingBytes = size_t{64} << 20;
constexpr double kSecondsForFirstAnswer = 3;
constexpr double kSecondsOfSilence = 5;  // for which a request waits when time is short
constexpr double kLongestPause = 10;
constexpr double kSecondsBeforeWarning = 5;
constexpr double kSecondsBetweenWarnings = 60;

thread_local const std::atomic<bool>* cancel_flag = nullptr;
std::atomic<bool> has_any_given_up = false;

bool is_cancelled() { return cancel_flag != nullptr && *cancel_flag; }

double seconds_now() { return seconds_since(Clock::time_point()); }

int64_t number_after(const std::string& text, char mark) {
  const size_t at = text.find(mark);
  return at == std::string::npos ? -1 : std::strtoll(&text[at + 1], nullptr, 10);
}

// A server that knows no ranges sends the whole object.
int64_t first_byte_in(const HttpAnswer& answer) {
  return answer.status == 206 ? number_after(answer.header("content-range"), ' ') : 0;
}

int64_t size_in(const HttpAnswer& answer) {
  if (answer.status == 206) return number_after(answer.header("content-range"), '/');
  return answer.headers.contains("content-length") ? std::strtoll(answer.header("content-length").c_str(), nullptr, 10)
                                                   : -1;
}

HttpTransfer with_range(HttpTransfer request, int64_t offset, int64_t end) {
  request.headers.push_back(fmt::format("Range: bytes={}-{}", offset, end - 1));
  return request;
}

std::string cause_in(const HttpAnswer& answer) {
  return answer.failure.empty() ? fmt::format("the server answers with status {}", answer.status) : answer.failure;
}

}  // namespace

const TransferModule& transfer_module() {
  static const auto& module =
      *static_cast<const TransferModule*>(load_symbol(install_root() / "lib/sslrun/http.so", "sslrun_transfer"));
  return module;
}

CancelRequests::CancelRequests(const std::atomic<bool>& flag) { cancel_flag = &flag; }
CancelRequests::~CancelRequests() { cancel_flag = nullptr; }

// One byte is asked for, since some servers answer no HEAD, and the answer to one would not say why it failed.
std::optional<RemoteObject> ObjectStore::find(const std::string& url) {
  try {
    const HttpAnswer answer = perform(
        url, [&] { return with_range(request_for(url), 0, 1); },
        [](const HttpAnswer& so_far, std::string_view) { return so_far.status == 206; });
    if (size_in(answer) >= 0) return RemoteObject{url, size_in(answer), version_in(answer)};
    throw StoreError({url + " has a server that does not tell its size", "download it, and name the copy"}, 0);
  } catch (const StoreError& error) {
    if (error.status == 404) return std::nullopt;
    if (error.status == 416) return RemoteObject{url};
    throw;
  }
}

void ObjectStore::get(const RemoteObject& object, int64_t offset, int64_t bytes, const Sink& sink) {
  if (bytes == 0) return;
  const int64_t end = offset + bytes;
  std::optional<int64_t> position;  // of the next byte of the answer that is coming
  const auto ask = [&] {
    position.reset();
    return with_range(request_for(object.url), std::min(offset, end - 1), end);
  };
  const auto take = [&](const HttpAnswer& answer, std::string_view part) {
    if (!position) {
      position = first_byte_in(answer);
      const std::string version = version_in(answer);
      if ((size_in(answer) >= 0 && size_in(answer) != object.bytes) || *position < 0 || *position > offset ||
          (!version.empty() && !object.version.empty() && version != object.version)) {
        throw StoreError({object.url + " has changed since start-up", "put it back, or start a run on the new data"},
                         0);
      }
    }
    const int64_t skipped = std::clamp<int64_t>(offset - *position, 0, std::ssize(part));
    *position += std::ssize(part);
    part = part.substr(skipped, end - offset);
    sink(part);
    offset += std::ssize(part);
    return offset < end || answer.status == 206;  // to break off would cost the connection
  };
  perform(object.url, ask, take, [&] { return end - offset; });
}

std::string ObjectStore::version_in(const HttpAnswer& answer) const {
  return answer.headers.contains("etag") ? answer.header("etag") : answer.header("last-modified");
}

bool ObjectStore::may_retry(const HttpTransfer& /*request*/, const HttpAnswer& answer) {
  return std::ranges::count(std::array{408, 429, 500, 502, 503, 504}, answer.status) > 0;
}

Problem ObjectStore::explain(const std::string& url, const HttpAnswer& answer) const {
  const bool is_barred = answer.status == 401 || answer.status == 403;
  return {fmt::format("{} cannot be read: {}", url, cause_in(answer)),
          is_barred ? "put the server's login and password in ~/.netrc" : "correct the address"};
}

HttpAnswer ObjectStore::perform(const std::string& url, const MakeRequest& make, const TakeBody& take,
                                const std::function<int64_t()>& bytes_lacking) {
  Clock::time_point heard_at;
  const TakeBody keep_or_take = [&](HttpAnswer& answer, std::string_view part) {
    heard_at = Clock::now();
    if (take && answer.is_success()) return take(answer, part);
    if (answer.body.size() > kMostListingBytes)
      throw StoreError({url + " has an answer that is past the limit of 64 MiB", "correct the address"}, 0);
    answer.body += part;
    return true;
  };
  std::optional<Clock::time_point> failing_since;
  for (int failures = 0;; ++failures) {
    const HttpTransfer request = make();
    const int64_t lacked = bytes_lacking ? bytes_lacking() : 0;
    heard_at = Clock::now();
    // An upload hears nothing until it is whole.
    const auto has_stalled = [&] {
      return request.method == "GET" && seconds_since(heard_at) > kSecondsOfSilence &&
             (!has_answered_ || has_just_given_up() || !pending_signal().empty());
    };
    HttpAnswer answer =
        transfer_module().transfer(request, keep_or_take, [&] { return is_cancelled() || has_stalled(); });
    if (!answer.failure.empty() && has_stalled()) answer.failure = "the server is silent";
    if (answer.status > 0) has_answered_ = true;
    if (answer.is_success()) has_succeeded_ = true;
    if (answer.is_lasting)
      throw StoreError({fmt::format("{} cannot be reached: {}", url, answer.failure), fix_for_silence()}, 0);
    if (answer.failure.empty() && answer.is_success()) {
      if (!bytes_lacking || bytes_lacking() == 0) return answer;
      answer.failure = "the server's answer is cut short";
    }
    if (answer.failure.empty() && !may_retry(request, answer)) throw StoreError(explain(url, answer), answer.status);
    if (!failing_since || (bytes_lacking && bytes_lacking() < lacked)) {
      failing_since = request.method == "GET" ? heard_at : Clock::now();
      failures = 0;
    }
    wait_to_retry(url, answer, failures, seconds_since(*failing_since));
  }
}

// When one request has given up, the others of its batch need not each wait as long again.
bool ObjectStore::has_just_given_up() const { return seconds_now() - gave_up_at_ < kLongestPause; }

void ObjectStore::wait_to_retry(const std::string& url, const HttpAnswer& answer, int failures,
                                double failing_seconds) {
  const double left = (has_answered_ ? retry_seconds_ : kSecondsForFirstAnswer) - failing_seconds;
  const Problem problem{fmt::format("{} cannot be reached: {}", url, cause_in(answer)), fix_for_silence()};
  const auto give_up_if_due = [&] {
    if (is_cancelled()) throw Outage(problem, 0);
    // A run that is told to end has little time left to save, but one cut connection is no reason to give up.
    const bool must_end = (failures > 2 || failing_seconds > kSecondsOfSilence) && !pending_signal().empty();
    if (left > 0 && !must_end && !has_just_given_up()) return;
    gave_up_at_ = seconds_now();
    has_any_given_up = true;
    throw Outage(problem, 0);
  };
  give_up_if_due();
  if (double last = warned_at_; failing_seconds > kSecondsBeforeWarning &&
                                seconds_now() - last > kSecondsBetweenWarnings &&
                                warned_at_.compare_exchange_strong(last, seconds_now()))
    tell(fmt::format("warning: {}; trying again for up to {:.0f} s", problem.text, left));

  thread_local std::minstd_rand jitter(std::random_device{}());
  const double backoff = std::min(kLongestPause, 0.05 * std::exp2(std::min(failures, 16)));
  const double asked = std::strtod(answer.header("retry-after").c_str(), nullptr);
  const double pause = std::min(left, std::max(backoff * std::uniform_real_distribution(0.5, 1.0)(jitter), asked));
  for (const Clock::time_point began = Clock::now(); seconds_since(began) < pause;) {
    give_up_if_due();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

bool has_met_outage() { return has_any_given_up; }

std::string escaped_path(std::string_view path) {
  std::string escaped;
  for (size_t slash = 0; (slash = path.find('/')) != std::string_view::npos; path.remove_prefix(slash + 1))
    escaped += transfer_module().escape(path.substr(0, slash)) + '/';
  return escaped + transfer_module().escape(path);
}

}  // namespace core

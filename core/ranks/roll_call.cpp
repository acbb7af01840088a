#include "core/ranks/roll_call.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/base/json.hpp"
#include "core/base/problems.hpp"
#include "core/base/random_id.hpp"
#include "core/base/signals.hpp"
#include "core/ranks/watchdog.hpp"

namespace core {
namespace {

constexpr double kSilentSeconds = 10;

// The keys are:
//   call          the name of the newest attempt
//   answer/RANK   "ATTEMPT/NAME": the last call that this rank has heard, and the name of its process
//   ATTEMPT/NAME  rank 0's word to that process, once the roll call is over
class RollCall {
 public:
  RollCall(const Network& network, const RankInfo& info, double timeout)
      : network_(network), info_(info), timeout_(timeout) {
    // A store that is not yet there is waited for in short spells, between which this rank can speak and heed a signal.
    while (timeout - seconds_since(began_) > kSilentSeconds && !is_store_there()) wait_more({"rank 0"}, timeout);
    store_ = network.connect(info, prefix_of(info), std::max(timeout - seconds_since(began_), 1.0));
    began_ = Clock::now();
  }

  Attendance call() {
    const std::optional<std::string> earlier = store_->find("call");
    if (earlier) end_attempt(*earlier);
    store_->set("call", name_);
    Attendance attendance{info_.job + "/" + name_, earlier.has_value()};
    Names answers;
    do {
      answers.clear();
      attendance.missing.clear();
      for (int rank = 1; rank < info_.size; ++rank) {
        const std::string answer = store_->find(answer_key(rank)).value_or("");
        if (answer.starts_with(name_)) {
          answers.push_back(answer);
        } else {
          attendance.missing.push_back(fmt::format("rank {}", rank));
        }
      }
    } while (!attendance.missing.empty() && wait_more(attendance.missing, timeout_));
    const Json word = {{"job", attendance.job}, {"is_restart", attendance.is_restart}, {"missing", attendance.missing}};
    for (const std::string& answer : answers) store_->set(answer, to_text(word));
    return attendance;
  }

  Attendance answer() {
    std::optional<std::string> earlier = store_->find(answer_key(info_.rank));
    std::string answer;
    // Once rank 0 has called, it is for that rank to say who is missing.
    do {
      if (earlier && store_->find(*earlier)) end_attempt(earlier->substr(0, earlier->find('/')));
      if (const std::optional<std::string> call = store_->find("call"); call && !answer.starts_with(*call)) {
        answer = *call + "/" + name_;
        store_->set(answer_key(info_.rank), answer);
      }
      if (const std::optional<std::string> text = answer.empty() ? std::nullopt : store_->find(answer)) {
        const Json word = parse_json(*text);
        return {word.at("job"), word.at("is_restart"), word.at("missing")};
      }
    } while (wait_more({answer.empty() ? "rank 0" : "the other ranks"}, answer.empty() ? timeout_ : 2 * timeout_));
    return {info_.job, false, {"rank 0"}};
  }

 private:
  static std::string answer_key(int rank) { return fmt::format("answer/{}", rank); }

  bool is_store_there() const {
    try {
      return network_.connect(info_, prefix_of(info_), kSilentSeconds) != nullptr;
    } catch (const std::exception&) {
      return false;
    }
  }

  // Its ranks on other machines would otherwise wait for this one until their time ran out.
  void end_attempt(const std::string& attempt) {
    store_->set(attempt + "/" + kDeathKey, fmt::format("rank {} has been started again", info_.rank));
  }

  bool wait_more(const Names& missing, double limit) {
    const double waited = seconds_since(began_);
    if (waited >= limit) return false;
    // A signal is better left until all have met, so that they end together; but the others may never come.
    if (waited > kSilentSeconds && !pending_signal().empty()) throw Interrupted(pending_signal());
    if (waited > kSilentSeconds) say_waiting(missing);
    std::this_thread::sleep_for(std::chrono::duration<double>(std::clamp(waited / 20, 0.001, 0.2)));
    return true;
  }

  void say_waiting(const Names& missing) {
    if (std::exchange(has_spoken_, true) || info_.local_rank != 0) return;
    tell(fmt::format("rank {} of {} is waiting at {}:{} for {}; train.timeout_s allows {} s", info_.rank, info_.size,
                     info_.host, info_.port, listed(missing, 8), timeout_));
  }

  const Network& network_;
  const RankInfo& info_;
  double timeout_;
  std::string name_ = random_id();
  Clock::time_point began_ = Clock::now();
  bool has_spoken_ = false;
  std::unique_ptr<Store> store_;
};

}  // namespace

Attendance call_roll(const Network& network, const RankInfo& info, double timeout) {
  RollCall roll_call(network, info, timeout);
  return info.rank == 0 ? roll_call.call() : roll_call.answer();
}

}  // namespace core

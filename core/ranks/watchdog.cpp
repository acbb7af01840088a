#include "core/ranks/watchdog.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "core/base/problems.hpp"
#include "core/ranks/diagnosis.hpp"

namespace core {
namespace {

using namespace std::chrono_literals;

constexpr auto kBeat = 250ms;
constexpr double kSilence = 2;   // seconds without a new heartbeat
constexpr double kDeadlock = 5;  // that a hook's call waits while the model does too
constexpr double kToTakeUp = 3;  // for the loop's thread, after a verdict

Clock::time_point before_now(double seconds) {
  return Clock::now() - std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

}  // namespace

// All but the atomics are guarded by the mutex.
struct Watchdog::State {
  struct Seen {
    Heartbeat heartbeat{};
    Clock::time_point changed_at{};
  };

  // The poller does all of the talking to the store, and nothing else, since any call can block.
  void carry(Store& store) {
    std::unique_lock lock(mutex);
    while (!is_closing) {
      ++seen[info.rank].heartbeat.beat;
      const std::string heartbeat = encode_heartbeat(seen[info.rank].heartbeat);
      const std::string offered = proposal;
      // Rank 0's heartbeat is kept at hand, since the store may go with it.
      std::vector<std::optional<std::string>> heartbeats(watching_since ? info.size : 1);
      lock.unlock();
      store.set(fmt::format("{}/post/{}", name, info.rank), heartbeat);
      const std::optional<std::string> standing =
          offered.empty() ? store.find(name + "/verdict") : store.claim(name + "/verdict", offered);
      const std::optional<std::string> death = store.find(kDeathKey);
      for (size_t rank = 0; rank < heartbeats.size(); ++rank)
        heartbeats[rank] = store.find(fmt::format("{}/post/{}", name, rank));
      lock.lock();
      store_seen_at = Clock::now();
      for (int rank = 0; rank < std::ssize(heartbeats); ++rank) {
        if (const auto& text = heartbeats[rank]; text && rank != info.rank)
          take_in(seen[rank], decode_heartbeat(*text));
      }
      if (death && failure.empty()) failure = *death;
      if (standing) settle(*standing);
      changed.wait_for(lock, kBeat, [&] { return is_closing || proposal != offered; });
    }
  }

  void take_in(Seen& known, const Heartbeat& heartbeat) {
    if (heartbeat.beat == known.heartbeat.beat) return;
    // The first reading after a pause may be of any age.
    if (seconds_since(known.changed_at) < kSilence)
      others_progress = std::max(others_progress, before_now(heartbeat.stalled));
    known = {heartbeat, Clock::now()};
  }

  void settle(const std::string& text) {
    if (!verdict.empty()) return;
    // Each machine's first rank reports the end of the run, unless it is the one that has gone.
    if (text == proposal && !has_given_up && info.local_rank != 0) tell(fmt::format("rank {}: {}", info.rank, text));
    verdict = text;
    verdict_at = Clock::now();
    has_verdict = true;
    changed.notify_all();
  }

  void propose(const std::string& text) {
    if (!proposal.empty() || !verdict.empty()) return;
    proposal = text;
    proposed_at = Clock::now();
    changed.notify_all();
  }

  bool is_silent(int rank) const { return rank != info.rank && seconds_since(seen[rank].changed_at) > kSilence; }

  std::string find_fault() const {
    if (seconds_since(store_seen_at) > kSilence) {
      const std::string& first = seen[0].heartbeat.where;
      return fmt::format("rank {} has lost its connection to the job at {}:{}{}", info.rank, info.host, info.port,
                         info.rank == 0 || first.empty() ? "" : "; rank 0 was last seen " + first);
    }
    std::vector<RankStatus> sightings;
    sightings.reserve(seen.size());
    for (int rank = 0; rank < info.size; ++rank) sightings.push_back({seen[rank].heartbeat, is_silent(rank)});
    return diagnose(sightings, failure);
  }

  // A call from a hook and the model's work go over different connections, so no mismatch shows.
  bool is_deadlocked() const {
    bool any_on_model = false;
    for (int rank = 0; rank < info.size; ++rank) {
      const Heartbeat& heartbeat = seen[rank].heartbeat;
      if (is_silent(rank) || heartbeat.waiting == Waiting::kNo || heartbeat.stalled < kDeadlock) return false;
      any_on_model = any_on_model || heartbeat.waiting == Waiting::kOnModel;
    }
    return any_on_model;
  }

  void weigh(bool is_in_hook) {
    const Heartbeat& own = seen[info.rank].heartbeat;
    const double still = std::min(own.stalled, seconds_since(others_progress));
    const bool waits_in_hook = is_in_hook && own.waiting == Waiting::kOnHost && own.stalled > kSilence;
    if (failure.empty() && !waits_in_hook && still < std::max(timeout - kSilence, timeout / 2))
      return watching_since.reset();
    if (!watching_since) watching_since = Clock::now();
    if (seconds_since(*watching_since) < kSilence + 0.5) return;
    if (!failure.empty() || still > timeout || (waits_in_hook && is_deadlocked())) propose(find_fault());
  }

  RankInfo info;
  std::string name;
  double timeout = 0;

  std::atomic<Waiting> waiting = Waiting::kNo;
  std::atomic<Clock::time_point> progress = Clock::now();
  std::atomic<bool> has_verdict = false;

  std::mutex mutex;
  std::condition_variable changed;
  std::vector<Seen> seen;  // by rank
  Clock::time_point store_seen_at = Clock::now();
  Clock::time_point others_progress = Clock::now();
  std::optional<Clock::time_point> watching_since;
  std::string failure;
  std::string proposal;
  Clock::time_point proposed_at;
  std::string verdict;
  Clock::time_point verdict_at;
  bool has_given_up = false;
  bool is_closing = false;
  bool is_courier_back = false;
};

Watchdog::Watchdog(std::unique_ptr<Store> store, const RankInfo& info, const std::string& name, double timeout,
                   WatchdogCallbacks callbacks)
    : state_(std::make_shared<State>()), callbacks_(std::move(callbacks)) {
  state_->info = info;
  state_->name = name;
  state_->timeout = timeout;
  state_->seen.resize(info.size);
  state_->seen[info.rank].heartbeat.where = callbacks_.where().text;
  poller_ = std::thread([state = state_, store = std::move(store)] {
    bool is_lost = false;
    try {
      state->carry(*store);
    } catch (const std::exception&) {
      is_lost = true;
    }
    const std::scoped_lock lock(state->mutex);
    if (is_lost && state->failure.empty()) state->failure = "the store has gone";
    state->is_courier_back = true;
    state->changed.notify_all();
  });
  judge_ = std::thread([this] { judge(); });
}

Watchdog::~Watchdog() {
  std::unique_lock lock(state_->mutex);
  state_->is_closing = true;
  state_->changed.notify_all();
  const bool is_back = state_->changed.wait_for(lock, 1s, [&] { return state_->is_courier_back; });
  lock.unlock();
  judge_.join();
  is_back ? poller_.join() : poller_.detach();
}

void Watchdog::judge() {
  State& state = *state_;
  std::unique_lock lock(state.mutex);
  Clock::time_point last_tick = Clock::now();
  while (!state.changed.wait_for(lock, kBeat / 2, [&] { return state.is_closing; })) {
    // Time in which this process was suspended says nothing of any rank.
    if (seconds_since(std::exchange(last_tick, Clock::now())) > kSilence) {
      state.progress = state.others_progress = state.store_seen_at = last_tick;
      state.watching_since.reset();
    }
    const WatchdogCallbacks::Location where = callbacks_.where();
    Heartbeat& own = state.seen[state.info.rank].heartbeat;
    own = {own.beat, state.waiting, seconds_since(state.progress), where.text};
    if (state.verdict.empty()) {
      state.weigh(where.is_in_hook);
      if (!state.proposal.empty() && seconds_since(state.proposed_at) > 1) state.settle(state.proposal);
    } else if (seconds_since(state.verdict_at) > kToTakeUp + (state.has_given_up ? state.timeout : 0)) {
      callbacks_.on_abort(state.verdict);
      _exit(1);
    }
  }
}

void Watchdog::note_progress() { state_->progress = Clock::now(); }

void Watchdog::set_waiting(Waiting how) {
  state_->waiting = how;
  note_progress();
}

void Watchdog::check() {
  if (state_->has_verdict) throw RankFailure(verdict());
}

void Watchdog::connection_failed(const std::string& error) {
  std::unique_lock lock(state_->mutex);
  if (state_->failure.empty()) state_->failure = error;
  state_->changed.wait(lock, [&] { return !state_->verdict.empty(); });
  throw RankFailure(state_->verdict);
}

void Watchdog::give_up(const std::string& reason) {
  std::unique_lock lock(state_->mutex);
  state_->has_given_up = true;
  state_->propose(reason);
  state_->changed.wait(lock, [&] { return !state_->verdict.empty(); });
}

std::string Watchdog::verdict() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->verdict;
}

}  // namespace core

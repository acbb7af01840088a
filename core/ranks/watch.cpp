#include "core/ranks/watch.hpp"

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
constexpr double kSilence = 2;   // seconds without a new post
constexpr double kDeadlock = 5;  // that a hook's call waits while the model does too
constexpr double kToTakeUp = 3;  // for the loop's thread, after a verdict

Clock::time_point before_now(double seconds) {
  return Clock::now() - std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

}  // namespace

// All but the atomics are guarded by the mutex.
struct Watch::State {
  struct Seen {
    Post post{};
    Clock::time_point changed_at{};
  };

  // The courier does all of the talking to the store, and nothing else, since any call can block.
  void carry(Store& store) {
    std::unique_lock lock(mutex);
    while (!is_closing) {
      ++seen[place.rank].post.beat;
      const std::string post = encode_post(seen[place.rank].post);
      const std::string offered = proposal;
      // Rank 0's post is kept at hand, since the store may go with it.
      std::vector<std::optional<std::string>> posts(watching_since ? place.size : 1);
      lock.unlock();
      store.set(fmt::format("{}/post/{}", name, place.rank), post);
      const std::optional<std::string> standing =
          offered.empty() ? store.find(name + "/verdict") : store.claim(name + "/verdict", offered);
      const std::optional<std::string> death = store.find(kDeathKey);
      for (size_t rank = 0; rank < posts.size(); ++rank)
        posts[rank] = store.find(fmt::format("{}/post/{}", name, rank));
      lock.lock();
      store_seen_at = Clock::now();
      for (int rank = 0; rank < std::ssize(posts); ++rank) {
        if (const auto& text = posts[rank]; text && rank != place.rank) take_in(seen[rank], decode_post(*text));
      }
      if (death && failure.empty()) failure = *death;
      if (standing) settle(*standing);
      changed.wait_for(lock, kBeat, [&] { return is_closing || proposal != offered; });
    }
  }

  void take_in(Seen& known, const Post& post) {
    if (post.beat == known.post.beat) return;
    // The first reading after a pause may be of any age.
    if (seconds_since(known.changed_at) < kSilence)
      others_progress = std::max(others_progress, before_now(post.stalled));
    known = {post, Clock::now()};
  }

  void settle(const std::string& text) {
    if (!verdict.empty()) return;
    // Each machine's first rank reports the end of the run, unless it is the one that has gone.
    if (text == proposal && !has_given_up && place.local_rank != 0) tell(fmt::format("rank {}: {}", place.rank, text));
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

  bool is_silent(int rank) const { return rank != place.rank && seconds_since(seen[rank].changed_at) > kSilence; }

  std::string find_fault() const {
    if (seconds_since(store_seen_at) > kSilence) {
      const std::string& first = seen[0].post.where;
      return fmt::format("rank {} has lost its connection to the job at {}:{}{}", place.rank, place.host, place.port,
                         place.rank == 0 || first.empty() ? "" : "; rank 0 was last seen " + first);
    }
    std::vector<Sighting> sightings;
    sightings.reserve(seen.size());
    for (int rank = 0; rank < place.size; ++rank) sightings.push_back({seen[rank].post, is_silent(rank)});
    return diagnose(sightings, failure);
  }

  // A call from a hook and the model's work go over different connections, so no mismatch shows.
  bool is_deadlocked() const {
    bool any_on_model = false;
    for (int rank = 0; rank < place.size; ++rank) {
      const Post& post = seen[rank].post;
      if (is_silent(rank) || post.waiting == Waiting::kNo || post.stalled < kDeadlock) return false;
      any_on_model = any_on_model || post.waiting == Waiting::kOnModel;
    }
    return any_on_model;
  }

  void weigh(bool is_in_hook) {
    const Post& own = seen[place.rank].post;
    const double still = std::min(own.stalled, seconds_since(others_progress));
    const bool waits_in_hook = is_in_hook && own.waiting == Waiting::kOnHost && own.stalled > kSilence;
    if (failure.empty() && !waits_in_hook && still < std::max(timeout - kSilence, timeout / 2))
      return watching_since.reset();
    if (!watching_since) watching_since = Clock::now();
    if (seconds_since(*watching_since) < kSilence + 0.5) return;
    if (!failure.empty() || still > timeout || (waits_in_hook && is_deadlocked())) propose(find_fault());
  }

  Place place;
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

Watch::Watch(std::unique_ptr<Store> store, const Place& place, const std::string& name, double timeout, Witness witness)
    : state_(std::make_shared<State>()), witness_(std::move(witness)) {
  state_->place = place;
  state_->name = name;
  state_->timeout = timeout;
  state_->seen.resize(place.size);
  state_->seen[place.rank].post.where = witness_.where().text;
  courier_ = std::thread([state = state_, store = std::move(store)] {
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

Watch::~Watch() {
  std::unique_lock lock(state_->mutex);
  state_->is_closing = true;
  state_->changed.notify_all();
  const bool is_back = state_->changed.wait_for(lock, 1s, [&] { return state_->is_courier_back; });
  lock.unlock();
  judge_.join();
  is_back ? courier_.join() : courier_.detach();
}

void Watch::judge() {
  State& state = *state_;
  std::unique_lock lock(state.mutex);
  Clock::time_point last_tick = Clock::now();
  while (!state.changed.wait_for(lock, kBeat / 2, [&] { return state.is_closing; })) {
    // Time in which this process was suspended says nothing of any rank.
    if (seconds_since(std::exchange(last_tick, Clock::now())) > kSilence) {
      state.progress = state.others_progress = state.store_seen_at = last_tick;
      state.watching_since.reset();
    }
    const Witness::Whereabouts where = witness_.where();
    Post& own = state.seen[state.place.rank].post;
    own = {own.beat, state.waiting, seconds_since(state.progress), where.text};
    if (state.verdict.empty()) {
      state.weigh(where.is_in_hook);
      if (!state.proposal.empty() && seconds_since(state.proposed_at) > 1) state.settle(state.proposal);
    } else if (seconds_since(state.verdict_at) > kToTakeUp + (state.has_given_up ? state.timeout : 0)) {
      witness_.last_words(state.verdict);
      _exit(1);
    }
  }
}

void Watch::note_progress() { state_->progress = Clock::now(); }

void Watch::set_waiting(Waiting how) {
  state_->waiting = how;
  note_progress();
}

void Watch::check() {
  if (state_->has_verdict) throw TeamBroken(verdict());
}

void Watch::connection_failed(const std::string& error) {
  std::unique_lock lock(state_->mutex);
  if (state_->failure.empty()) state_->failure = error;
  state_->changed.wait(lock, [&] { return !state_->verdict.empty(); });
  throw TeamBroken(state_->verdict);
}

void Watch::give_up(const std::string& reason) {
  std::unique_lock lock(state_->mutex);
  state_->has_given_up = true;
  state_->propose(reason);
  state_->changed.wait(lock, [&] { return !state_->verdict.empty(); });
}

std::string Watch::verdict() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->verdict;
}

}  // namespace core

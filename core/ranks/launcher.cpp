#include "core/ranks/launcher.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "core/base/problems.hpp"
#include "core/ranks/store_process.hpp"
#include "core/ranks/watchdog.hpp"

namespace core {
namespace {

// For the others to tell their hooks and write the summary, once a rank has failed.
constexpr double kGraceSeconds = 7;
constexpr int kFailed = 1;
constexpr int kSaved = 75;

sigset_t watched_signals() {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : {SIGCHLD, SIGTERM, SIGINT, SIGUSR1}) sigaddset(&set, number);
  struct sigaction hangup{};
  if (sigaction(SIGHUP, nullptr, &hangup) == 0 && hangup.sa_handler != SIG_IGN) sigaddset(&set, SIGHUP);
  return set;
}

void keep_to_own_cores(const RankInfo& info, int threads) {
  cpu_set_t cores;
  if (threads == 0 || sched_getaffinity(0, sizeof cores, &cores) != 0 || threads * info.size > CPU_COUNT(&cores))
    return;
  const Share own = share_of(CPU_COUNT(&cores), info.rank, info.size);
  for (int core = 0, index = 0; core < CPU_SETSIZE; ++core) {
    if (!CPU_ISSET(core, &cores)) continue;
    if (index < own.first || index >= own.first + own.count) CPU_CLR(core, &cores);
    ++index;
  }
  sched_setaffinity(0, sizeof cores, &cores);
}

class Supervisor {
 public:
  Supervisor(const Network& network, const RankInfo& info, std::vector<pid_t> ranks)
      : network_(network), info_(info), ranks_(std::move(ranks)) {}

  int wait_for_all() {
    const sigset_t signals = watched_signals();
    while (std::ranges::any_of(ranks_, [](pid_t each) { return each != 0; })) {
      const timespec tick{0, 100'000'000};
      if (const int number = sigtimedwait(&signals, nullptr, &tick); number > 0 && number != SIGCHLD) pass_on(number);
      for (size_t rank = 0; rank < ranks_.size(); ++rank) reap(rank);
      if (failed_at_ && seconds_since(*failed_at_) > kGraceSeconds) kill_all();
    }
    return interrupts_ > 1 ? 128 + SIGINT : status_.value_or(kFailed);
  }

 private:
  void send(int number) const {
    for (const pid_t rank : ranks_) {
      if (rank != 0) kill(rank, number);
    }
  }

  void kill_all() {
    is_killing_ = true;
    send(SIGKILL);
  }

  // A terminal sends SIGINT to the ranks as well, which pay it no heed, so that it is counted once.
  void pass_on(int number) {
    if (number != SIGINT) return send(number);
    if (++interrupts_ > 1) return kill_all();
    tell("\nending at the next safe point; interrupt again to quit at once");
    send(SIGTERM);
  }

  void reap(size_t rank) {
    int end = 0;
    if (ranks_[rank] == 0 || waitpid(ranks_[rank], &end, WNOHANG) <= 0) return;
    ranks_[rank] = 0;
    const int status = WIFEXITED(end) ? WEXITSTATUS(end) : kFailed;
    status_ = status_.value_or(status) == status ? status : kFailed;
    if (WIFSIGNALED(end) && !is_killing_) {
      const int number = WTERMSIG(end);
      tell(fmt::format("error: rank {} was ended by signal {} ({}){}", rank, number, strsignal(number),
                       number == SIGKILL ? ", which the system also sends when memory runs out" : ""));
    }
    if (status == 0 || status == kSaved || failed_at_) return;
    failed_at_ = Clock::now();
    // A rank that waits for its GPU notices no broken connection.
    try {
      network_.connect(info_, prefix_of(info_), 1)->set(kDeathKey, fmt::format("rank {} has ended", rank));
    } catch (const std::exception& error) {
      tell(fmt::format("warning: the other ranks cannot be told: {}", error.what()));
    }
  }

  const Network& network_;
  const RankInfo& info_;
  std::vector<pid_t> ranks_;  // 0 once it has ended
  std::optional<int> status_;
  std::optional<Clock::time_point> failed_at_;
  int interrupts_ = 0;
  bool is_killing_ = false;
};

}  // namespace

std::optional<int> launch(const Network& network, RankInfo& info, int threads) {
  const StoreProcess store(network, /*loopback_only=*/true, 0);
  info.host = "127.0.0.1";
  info.port = store.port();
  info.store_is_given = true;

  const sigset_t signals = watched_signals();
  sigset_t before;
  sigprocmask(SIG_BLOCK, &signals, &before);
  std::vector<pid_t> ranks;
  for (int rank = 0; rank < info.size; ++rank) {
    ranks.push_back(fork_dependent());
    if (ranks.back() != 0) continue;
    info.rank = info.local_rank = rank;
    keep_to_own_cores(info, threads);
    std::signal(SIGINT, [](int) {});
    sigprocmask(SIG_SETMASK, &before, nullptr);
    for (const char* name : {"GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"}) setenv(name, "lo", 1);
    return std::nullopt;
  }
  return Supervisor(network, info, std::move(ranks)).wait_for_all();
}

}  // namespace core

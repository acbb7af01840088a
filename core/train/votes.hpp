// What hooks and signals ask of the loop. One rank's vote binds all.
#pragma once

#include "core/hooks/runtime/runtime.hpp"
#include "core/train/rank_log.hpp"
#include "core/train/run_state.hpp"

namespace core {

enum class Vote { kSkip, kRewind, kStop, kInterrupt, kFail, kEvaluate };

class Votes {
 public:
  // The votes that outlast a process are kept in the state's position.
  Votes(RunState& state, World& world, Runtime& runtime, RankLog& log);
  Votes(const Votes&) = delete;
  Votes& operator=(const Votes&) = delete;

  // The first reason stands. An empty one is no vote.
  void cast(Vote vote, std::string reason);

  // For the hook whose call is under way. Says whether it counted.
  bool cast_for_caller(Vote vote, std::string_view reason);

  // Empty if nobody has voted. Taking it also clears it.
  const std::string& reason(Vote vote) const { return *reasons_.at(static_cast<size_t>(vote)); }
  std::string take(Vote vote) { return std::exchange(*reasons_.at(static_cast<size_t>(vote)), ""); }
  bool has(Vote vote) const { return !reason(vote).empty(); }

  // A checkpoint at this safe point, and the labels that are to point at it.
  void ask_to_save() { wants_save_ = true; }
  bool wants_save() const { return wants_save_; }
  bool take_save() { return std::exchange(wants_save_, false); }
  void add_label(std::string label) { labels_.push_back(std::move(label)); }
  Names take_labels() { return std::exchange(labels_, {}); }

  // A collective, which gives every rank the votes of all; so nothing may be decided by a vote before it. Rank 0 prints
  // the lines that another rank has logged and it has not. With one rank it costs nothing.
  void settle(Event after);

  // For the rehearsal, whose runs a hook may not end or hold up.
  void count_hooks_only_if(std::function<bool()> condition) { counts_hooks_ = std::move(condition); }

 private:
  std::string encode(const Names& lines) const;
  void merge(const std::string& message, size_t rank, Names& printed);

  const sslrun_run& run_;
  World& world_;
  Runtime& runtime_;
  RankLog& log_;
  std::string interrupt_;
  std::string fail_;
  std::array<std::string*, 6> reasons_;  // by Vote
  bool wants_save_ = false;
  Names labels_;
  std::function<bool()> counts_hooks_ = [] { return true; };
};

}  // namespace core

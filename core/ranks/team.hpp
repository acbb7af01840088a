// The ranks of a job, as one of them sees it.
#pragma once

#include <stdexcept>

#include "core/base/text.hpp"

namespace core {

// A rank's run of consecutive items. Runs differ in length by at most one.
struct Share {
  int64_t first;
  int64_t count;
};

inline Share share_of(int64_t items, int64_t rank, int64_t ranks) {
  const int64_t first = items * rank / ranks;
  return {first, (items * (rank + 1) / ranks) - first};
}

// The ranks can no longer work together. The text names the one at fault, and where it was.
struct TeamBroken : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A signal came during start-up. The text is its name.
struct Interrupted : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Group;

// As it stands, this is a process on its own.
class Team {
 public:
  virtual ~Team() = default;

  bool is_first() const { return rank == 0; }
  Share share(int64_t items) const { return share_of(items, rank, size); }

  // Gives every rank's bytes, in the order of the ranks. All must call it with the same `what`, which says in a few
  // words what they are doing. Throws TeamBroken. After `give_up` it gives this rank's bytes alone.
  virtual Names exchange(std::string_view /*what*/, std::string mine) { return {std::move(mine)}; }

  // Says that long work without any exchange is still moving.
  virtual void note_progress() {}

  // Tells the others that this rank has failed, unless the team is broken already.
  virtual void give_up(const std::string& /*reason*/) {}

  // Empty while the ranks can work together.
  virtual std::string why_broken() const { return ""; }

  // For the engine's own collectives; null for a process on its own.
  virtual Group* group() { return nullptr; }

  int rank = 0;
  int size = 1;
  int local_rank = 0;  // among those of this machine
};

// Team::exchange, for plain values.
template <class T>
std::vector<std::vector<T>> exchange_values(Team& team, std::string_view what, std::vector<T> mine) {
  if (team.size == 1) return {std::move(mine)};
  std::vector<std::vector<T>> all;
  for (const std::string& bytes :
       team.exchange(what, {reinterpret_cast<const char*>(mine.data()), mine.size() * sizeof(T)}))
    bytes.copy(reinterpret_cast<char*>(all.emplace_back(bytes.size() / sizeof(T)).data()), bytes.size());
  return all;
}

}  // namespace core

// The ranks of a job, as one of them sees it: the host's side of torch.distributed's default process group.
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
struct RankFailure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Communicator;

// As it stands, this is a process on its own.
class World {
 public:
  virtual ~World() = default;

  bool is_first() const { return rank == 0; }
  Share share(int64_t items) const { return share_of(items, rank, size); }

  // Gives every rank's bytes, in the order of the ranks. All must call it with the same `what`, which says in a few
  // words what they are doing. Throws RankFailure. After `give_up` it gives this rank's bytes alone.
  virtual Names all_gather(std::string_view /*what*/, std::string mine) { return {std::move(mine)}; }

  // Says that long work without any exchange is still moving.
  virtual void note_progress() {}

  // Tells the others that this rank has failed, unless the world is broken already.
  virtual void give_up(const std::string& /*reason*/) {}

  // Empty while the ranks can work together.
  virtual std::string why_broken() const { return ""; }

  // For the engine's own collectives; null for a process on its own.
  virtual Communicator* communicator() { return nullptr; }

  int rank = 0;
  int size = 1;
  int local_rank = 0;  // among those of this machine
};

// A `what` for World::all_gather, by which ranks tell that they are at the same point of a run.
inline std::string at_step(const World& world, std::string_view what, int64_t step) {
  return world.size == 1 ? "" : std::string(what) + " of step " + std::to_string(step);
}

// World::all_gather, for plain values.
template <class T>
std::vector<std::vector<T>> all_gather_values(World& world, std::string_view what, std::vector<T> mine) {
  if (world.size == 1) return {std::move(mine)};
  std::vector<std::vector<T>> all;
  for (const std::string& bytes :
       world.all_gather(what, {reinterpret_cast<const char*>(mine.data()), mine.size() * sizeof(T)}))
    bytes.copy(reinterpret_cast<char*>(all.emplace_back(bytes.size() / sizeof(T)).data()), bytes.size());
  return all;
}

}  // namespace core

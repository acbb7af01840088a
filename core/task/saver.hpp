// The loop's checkpoints: each is begun at a safe point, written in the background, and announced once it is whole.
#pragma once

#include "core/task/session.hpp"

namespace core {

// Only one checkpoint is written at a time. All ranks make each call at the same point.
class Saver {
 public:
  explicit Saver(Session& session) : session_(session) {}

  void save_if(bool wanted);

  // Fires on_checkpoint if the one under way is whole, or once it is with `wait`.
  void announce(bool wait);

 private:
  Session& session_;
  std::optional<fs::path> saving_;
};

// Whether some hook may ask for one.
bool wants_checkpoints(const Plan& plan);

// Refuses a run that wants checkpoints on a disk that has no room for one.
void require_room_to_save(const Session& session);

// Warns if the disk has no room for as many as are kept, and for the next beside them.
void warn_of_little_room(Session& session);

}  // namespace core

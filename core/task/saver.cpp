#include "core/task/saver.hpp"

#include <algorithm>

#include "core/base/byte_sizes.hpp"
#include "core/task/state.hpp"
#include "core/task/votes.hpp"

namespace core {
namespace {

// Of the disk on which the folder is, or would be made. Some network file systems do not tell.
std::optional<int64_t> free_bytes(fs::path folder) {
  std::error_code unknown;
  while (!fs::exists(folder, unknown) && folder.has_relative_path()) folder = folder.parent_path();
  const fs::space_info space = fs::space(folder, unknown);
  if (unknown || space.capacity == 0) return std::nullopt;
  return static_cast<int64_t>(std::min<uintmax_t>(space.available, INT64_MAX));
}

}  // namespace

void Saver::save_if(bool wanted) {
  const Names labels = std::exchange(session_.votes.labels, {});
  announce(wanted);
  if (wanted) saving_ = session_.timings.measure(Phase::kSave, [&] { return begin_checkpoint(session_, labels); });
  // What a rehearsal finds must not depend on the speed of the disk.
  if (session_.stage.is_rehearsal) announce(true);
}

void Saver::announce(bool wait) {
  if (!saving_) return;
  const bool keeps_files = session_.stage.keeps_files;
  const bool is_whole = session_.timings.measure(Phase::kSave, [&] {
    return holds_on_all(session_, "the wait for the checkpoint", !keeps_files || session_.shelf.collect(wait));
  });
  if (!is_whole) return;
  const std::string folder = *saving_;
  saving_.reset();
  session_.fire(Event::on_checkpoint, folder);
  settle_votes(session_, Event::on_checkpoint);
  if (keeps_files) session_.timings.measure(Phase::kSave, [&] { session_.shelf.prune(); });
}

bool wants_checkpoints(const Plan& plan) {
  return std::ranges::any_of(plan.hooks, [](const Instance& each) { return each.manifest().needs("host.save"); });
}

void require_room_to_save(const Session& session) {
  const std::optional<int64_t> room = free_bytes(session.shelf.folder());
  const int64_t needed = checkpoint_bytes(session);
  if (!wants_checkpoints(session.plan) || !room || *room >= needed) return;
  throw Refusal(Problem{fmt::format("--out: the disk of {} has {} free, expected at least {} for a checkpoint",
                                    shown(session.stage.out), in_bytes(*room), in_bytes(needed)),
                        "make room there, or give another --out"});
}

void warn_of_little_room(Session& session) {
  const Shelf& shelf = session.shelf;
  if (session.stage.is_rehearsal || !session.stage.keeps_files || shelf.keep == 0) return;
  const std::optional<int64_t> room = free_bytes(shelf.folder());
  const int64_t each = checkpoint_bytes(session);
  const int64_t fit = room ? std::ssize(list_checkpoints(shelf.folder())) + (*room / each) : INT64_MAX;
  if (fit > shelf.keep || fit >= session.run.steps) return;
  session.warn(
      fmt::format("the disk of {} has room for {} of {}; the run keeps {} while it writes the next, and "
                  "fails if it saves that often",
                  shown(session.stage.out), counted(fit, "checkpoint"), in_bytes(each), shelf.keep));
}

}  // namespace core

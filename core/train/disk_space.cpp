#include "core/train/disk_space.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/byte_sizes.hpp"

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

// With those that are there already. Without limit where the disk does not tell.
int64_t checkpoints_that_fit(const CheckpointStore& store, int64_t bytes) {
  const std::optional<int64_t> room = free_bytes(store.folder());
  return room ? std::ssize(list_checkpoints(store.folder())) + (*room / bytes) : INT64_MAX;
}

}  // namespace

void require_room_to_save(const CheckpointStore& store, int64_t bytes) {
  const std::optional<int64_t> room = free_bytes(store.folder());
  if (!room || *room >= bytes) return;
  throw Refusal(Problem{fmt::format("--out: the disk of {} has {} free, expected at least {} for a checkpoint",
                                    shown(store.folder().parent_path()), in_bytes(*room), in_bytes(bytes)),
                        "make room there, or give another --out"});
}

void require_room_for_expected(const CheckpointStore& store, int64_t bytes) {
  const int64_t there = std::ssize(list_checkpoints(store.folder()));
  const int64_t fit = checkpoints_that_fit(store, bytes);
  const int64_t needed = std::min(there + store.expected, store.keep == 0 ? INT64_MAX : store.keep + 1);
  if (needed <= fit) return;
  const std::string fewer =
      fmt::format("add --set plugins.checkpoint.keep={}{}, or ", fit - 1, there > 0 ? " --resume auto" : "");
  throw Refusal(
      Problem{fmt::format("--out: the disk of {} has room for {} of {}, and the run will need {} at once",
                          shown(store.folder().parent_path()), counted(fit, "checkpoint"), in_bytes(bytes), needed),
              (fit > 1 ? fewer : "") + "make room there, or give another --out"});
}

std::optional<std::string> warning_of_little_room(const CheckpointStore& store, int64_t bytes, int64_t steps) {
  const int64_t fit = checkpoints_that_fit(store, bytes);
  if (store.keep == 0 && fit < store.expected) {
    return fmt::format(
        "the disk of {} has room for {} of {}; unless the run stops early, it saves {} and keeps them all",
        shown(store.folder().parent_path()), counted(fit, "checkpoint"), in_bytes(bytes), store.expected);
  }
  if (fit > store.keep || fit >= steps) return std::nullopt;
  return fmt::format(
      "the disk of {} has room for {} of {}; the run keeps {} while it writes the next, and fails if it saves that "
      "often",
      shown(store.folder().parent_path()), counted(fit, "checkpoint"), in_bytes(bytes), store.keep);
}

}  // namespace core

#include "core/upload/left_behind.hpp"

#include <fmt/format.h>

#include "core/upload/bucket_run.hpp"

namespace core {

// One that came damaged from the bucket keeps its name there, since its checksums may be the damaged part.
bool has_set_aside(const fs::path& out, const std::string& checkpoint) {
  const int64_t step = step_in_bucket_name(checkpoint);
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(out, absent)) {
    if (!entry.path().filename().string().starts_with("previous-")) continue;
    const fs::path checksums = entry.path() / fmt::format("checkpoints/step-{}/SHA256SUMS", step);
    if (fs::exists(entry.path() / "checkpoints" / checkpoint, absent) ||
        (fs::is_regular_file(checksums, absent) && bucket_name_of(step, MappedFile(checksums).bytes()) == checkpoint))
      return true;
  }
  return false;
}

}  // namespace core

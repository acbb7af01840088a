// Brings a run from its bucket into an output folder.
#pragma once

#include "core/store/run_folder.hpp"
#include "core/upload/bucket_run.hpp"

namespace core {

// The run.json of the bucket's run; nothing if it is missing or damaged. Throws StoreError.
std::optional<RunRecord> read_bucket_record(BucketRun& place, const UploadIndex& index);

// Whether the folder holds no run, or holds the bucket's run and is behind it.
bool is_behind_bucket(const fs::path& out, const UploadIndex& index);

// Returns once no other process is downloading into the folder.
void await_download(const fs::path& out);

// If the folder is behind, gives it the newest checkpoint that is sound, those with a label, and the run's files. None
// is put in place before all are verified, and the user's own files stay. Several processes may call it at once.
// Throws StoreError or FileError, and refuses a run whose checkpoints are all damaged.
void download_run(BucketRun& place, const UploadIndex& index, const fs::path& out);

}  // namespace core

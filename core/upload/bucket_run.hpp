// The place in a bucket that holds a copy of one run. docs/internals/bucket-format.md has the layout.
#pragma once

#include <array>

#include "core/base/text.hpp"
#include "core/http/s3_writer.hpp"

namespace core {

constexpr int64_t kUploadFormat = 1;
constexpr size_t kMostUploadedFiles = 1000;
constexpr size_t kMostUploadedFileBytes = size_t{256} << 20;  // of one that is no part of a checkpoint
constexpr std::array<const char*, 5> kCheckpointObjects = {"SHA256SUMS", "checkpoint.json", "model.safetensors",
                                                           "optimizer.safetensors", "hooks.safetensors"};

// upload.json. What it does not name is not there, for a reader.
struct UploadIndex {
  std::string run;                              // the run's id
  int64_t attempt = 0;                          // that made the last whole copy
  std::string writer{};                         // a number that the one process which may write has drawn
  Names checkpoints{};                          // the whole ones, the newest first
  std::map<std::string, std::string> labels{};  // the checkpoint that each stands for
  std::map<std::string, std::string> files{};   // the digest of each
  Names unfinished{};                           // checkpoints that are being written or deleted

  // -1 without a checkpoint.
  int64_t newest_step() const;
};

// A checkpoint's name in a bucket: step-N-DIGEST. So a step that is saved again never writes over a whole one.
std::string bucket_name_of(int64_t step, std::string_view checksums);

// -1 for any other name.
int64_t step_in_bucket_name(const std::string& name);

// Whether a file may be copied under this name. It then lies within the output folder, and is no part of a checkpoint.
bool is_uploadable_name(const std::string& name);

// Why this cannot be the address of a run, without a secret that it may hold; empty if it can.
std::string fault_in_run_url(const std::string& url);

// All of it throws StoreError.
class BucketRun {
 public:
  // Sends nothing yet.
  BucketRun(const std::string& url, double retry_seconds);

  const std::string& url() const { return url_; }
  std::string url_of(const std::string& name) const { return url_ + "/" + name; }
  std::string url_of(const std::string& checkpoint, const char* file) const {
    return url_of("checkpoints/" + checkpoint + "/" + file);
  }

  // Nothing if there is none. Every name in it is well formed.
  std::optional<UploadIndex> read_index();
  void write_index(const UploadIndex& index);

  // For a place without an index. Fails if it holds anything, or if there is no such bucket.
  void require_empty();

  // One of the index's files; nothing if it is missing, or fails its checksum.
  std::optional<std::string> read_sound_file(const UploadIndex& index, const std::string& name);

  S3Writer bucket;

 private:
  std::string url_;  // without a slash at its end
};

}  // namespace core

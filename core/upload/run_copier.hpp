// Brings a run's copy in a bucket up to date with its output folder. A kill at any point leaves a copy that is whole.
#pragma once

#include <set>

#include "core/upload/bucket_run.hpp"

namespace core {

struct CopyOrder {
  fs::path out;
  std::string run;  // its id
  int64_t attempt = 1;
  int64_t keep = 0;       // checkpoints, besides those with a label; 0 for all
  Names files{};          // and folders, relative to `out`; they need not exist
  std::string summary{};  // for summary.json, which is written only after the last hook has ended
};

class RunCopier {
 public:
  RunCopier(const std::string& url, double retry_seconds) : place_(url, retry_seconds) {}

  // The newest checkpoint and the files come first. Older checkpoints that the bucket lacks follow, unless
  // `is_outdated`. Throws StoreError or FileError, and may be called again.
  void copy(const CopyOrder& order, const std::function<bool()>& is_outdated);

 private:
  struct Saved {
    fs::path folder;
    std::string name;  // in the bucket
  };

  static std::vector<Saved> wanted_checkpoints(const CopyOrder& order);

  void claim(const CopyOrder& order);
  void require_claim();
  void publish(const UploadIndex& index);
  bool send_checkpoint(const Saved& saved);
  void send_file(const std::string& name, const std::string& bytes, UploadIndex& index);
  void send_files(const CopyOrder& order, UploadIndex& index);
  void delete_unfinished();
  void warn_once(const std::string& text);

  BucketRun place_;
  UploadIndex index_;               // as it was last written
  bool has_stale_summary_ = false;  // that of an earlier attempt
  std::set<std::string> sent_;      // objects of the checkpoint that is under way
  std::set<std::string> warnings_;
};

}  // namespace core

#include "core/upload/run_copier.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "core/base/digest.hpp"
#include "core/base/random_id.hpp"
#include "core/store/checkpoint_store.hpp"
#include "core/upload/left_behind.hpp"

namespace core {
namespace {

constexpr const char* kSummaryName = "summary.json";
constexpr size_t kMostChecksumBytes = 1 << 16;

bool has_name(const Names& names, const std::string& name) { return std::ranges::count(names, name) > 0; }

void read_blocks(const Descriptor& file, const fs::path& path, const Sink& sink) {
  std::string block(size_t{1} << 20, '\0');
  for (off_t offset = 0;;) {
    const ssize_t count = pread(file.number(), block.data(), block.size(), offset);
    if (count == 0) return;
    if (count < 0) throw FileError(fmt::format("cannot read {}: {}", shown(path), std::strerror(errno)));
    sink({block.data(), static_cast<size_t>(count)});
    offset += count;
  }
}

// Links are not followed, since they may lead out of the output folder.
std::set<std::string> files_to_copy(const CopyOrder& order) {
  std::set<std::string> names;
  std::error_code gone;
  const auto add = [&](const fs::path& path) {
    const std::string name = path.lexically_normal().lexically_relative(order.out);
    if (is_uploadable_name(name) && fs::is_regular_file(fs::symlink_status(path, gone))) names.insert(name);
  };
  for (const std::string& name : order.files) {
    const fs::path path = order.out / name;
    add(path);
    if (!is_uploadable_name(name) || !fs::is_directory(fs::symlink_status(path, gone))) continue;
    for (fs::recursive_directory_iterator each(path, gone); each != end(each); each.increment(gone)) add(*each);
  }
  return names;
}

// The checkpoint takes the place of any other of its step.
void enter_checkpoint(UploadIndex& index, const std::string& name) {
  for (auto& [label, target] : index.labels) {
    if (step_in_bucket_name(target) == step_in_bucket_name(name)) target = name;
  }
  for (const std::string& other : Names(index.checkpoints)) {
    if (step_in_bucket_name(other) != step_in_bucket_name(name)) continue;
    std::erase(index.checkpoints, other);
    index.unfinished.push_back(other);
  }
  std::erase(index.unfinished, name);
  index.checkpoints.push_back(name);
  std::ranges::sort(index.checkpoints, std::greater(), step_in_bucket_name);
}

// Checkpoints after `own_step` go only if the run has gone back from them. Else another machine got further, and they
// stay.
void label_and_prune(UploadIndex& index, const CopyOrder& order, int64_t own_step) {
  const bool has_gone_back = index.newest_step() > own_step && has_set_aside(order.out, index.checkpoints.front());
  const int64_t newest_step = has_gone_back ? own_step : INT64_MAX;
  for (const auto& [label, step] : CheckpointStore(order.out / "checkpoints").labels()) {
    const auto found = std::ranges::find(index.checkpoints, step, step_in_bucket_name);
    if (found != index.checkpoints.end() && !label.starts_with("step-")) index.labels[label] = *found;
  }
  std::erase_if(index.labels, [&](const auto& label) { return step_in_bucket_name(label.second) > newest_step; });
  Names kept;
  int64_t own_kept = 0;
  for (const std::string& name : index.checkpoints) {
    const bool is_held = std::ranges::any_of(index.labels, [&](const auto& label) { return label.second == name; });
    const bool is_recent = order.keep == 0 || own_kept < order.keep;
    own_kept += step_in_bucket_name(name) <= own_step ? 1 : 0;
    (step_in_bucket_name(name) <= newest_step && (is_held || is_recent) ? kept : index.unfinished).push_back(name);
  }
  index.checkpoints = kept;
}

}  // namespace

void RunCopier::copy(const CopyOrder& order, const std::function<bool()>& is_outdated) {
  claim(order);
  std::vector<Saved> wanted = wanted_checkpoints(order);
  while (!wanted.empty() && !send_checkpoint(wanted.front())) wanted = wanted_checkpoints(order);
  const int64_t newest_step = wanted.empty() ? INT64_MAX : step_in_bucket_name(wanted.front().name);

  require_claim();
  UploadIndex next = index_;
  next.attempt = order.attempt;
  if (!wanted.empty()) enter_checkpoint(next, wanted.front().name);
  send_files(order, next);
  label_and_prune(next, order, newest_step);
  publish(next);
  if (next.newest_step() > newest_step)
    warn_once(fmt::format("{} has later checkpoints from another machine, which stay", place_.url()));

  for (const Saved& saved : wanted) {
    if (is_outdated()) break;
    // The bucket's own checkpoint of that step is the one that the run went on from.
    const bool has_step = std::ranges::count(index_.checkpoints, step_of(saved.folder), step_in_bucket_name) > 0;
    if (has_step || !send_checkpoint(saved)) continue;
    next = index_;
    enter_checkpoint(next, saved.name);
    label_and_prune(next, order, newest_step);
    publish(next);
  }
  delete_unfinished();
}

std::vector<RunCopier::Saved> RunCopier::wanted_checkpoints(const CopyOrder& order) {
  const CheckpointStore store(order.out / "checkpoints");
  std::set<int64_t> held;
  for (const auto& [label, step] : store.labels()) held.insert(step);
  std::vector<Saved> wanted;
  for (const fs::path& folder : list_checkpoints(store.folder())) {
    const int64_t step = step_of(folder);
    if (step < 0 || (order.keep > 0 && std::ssize(wanted) >= order.keep && !held.contains(step))) continue;
    try {
      wanted.push_back({folder, bucket_name_of(step, read_file(folder / "SHA256SUMS", kMostChecksumBytes))});
    } catch (const FileError&) {
      if (std::error_code gone; wanted.empty() && fs::exists(folder, gone)) throw;
    }
  }
  return wanted;
}

// The process that starts last is the one that writes, as when a machine that was thought lost is still running.
void RunCopier::claim(const CopyOrder& order) {
  if (!index_.writer.empty()) return require_claim();
  const std::optional<UploadIndex> found = place_.read_index();
  if (!found) place_.require_empty();
  UploadIndex index = found.value_or(UploadIndex{order.run});
  if (index.run != order.run) throw StoreError({place_.url() + " holds another run", "name a path that is empty"}, 0);
  if (index.files.erase(kSummaryName) > 0) has_stale_summary_ = true;
  index.writer = random_id();
  place_.write_index(index);
  index_ = index;
}

// The index is taken as it is found, since a write that seemed to fail may have been made.
void RunCopier::require_claim() {
  const std::optional<UploadIndex> found = place_.read_index();
  if (!found) {
    index_ = {};
    sent_.clear();
    throw Outage({place_.url() + " has lost its upload.json"}, 0);
  }
  if (found->writer != index_.writer)
    throw StoreError({place_.url() + " has been taken over by a process that started later", "stop one of the two"}, 0);
  index_ = *found;
}

void RunCopier::publish(const UploadIndex& index) {
  require_claim();
  place_.write_index(index);
  index_ = index;
}

// False if it has been pruned or replaced meanwhile. Once its files are open, that does no harm.
bool RunCopier::send_checkpoint(const Saved& saved) {
  if (has_name(index_.checkpoints, saved.name)) return true;
  std::vector<Descriptor> files;
  std::string checksums;
  try {
    for (const char* name : kCheckpointObjects) files.emplace_back(saved.folder / name, O_RDONLY);
    checksums = read_file(saved.folder / "SHA256SUMS", kMostChecksumBytes);
  } catch (const FileError&) {
    if (std::error_code gone; fs::exists(saved.folder, gone)) throw;
    return false;
  }
  if (bucket_name_of(step_in_bucket_name(saved.name), checksums) != saved.name) return false;

  const bool was_begun = has_name(index_.unfinished, saved.name);
  if (!was_begun) {
    UploadIndex next = index_;
    next.unfinished.push_back(saved.name);
    publish(next);
    sent_.clear();
  }
  for (size_t i = 0; i < files.size(); ++i) {
    const char* name = kCheckpointObjects.at(i);
    const std::string url = place_.url_of(saved.name, name);
    if (sent_.contains(url)) continue;
    if (was_begun) place_.bucket.drop_unfinished(url);
    place_.bucket.put(url, lseek(files[i].number(), 0, SEEK_END), [&](const Sink& sink) {
      const std::string digest = digest_of_stream([&](const Sink& hash) {
        read_blocks(files[i], saved.folder / name, [&](std::string_view block) {
          hash(block);
          sink(block);
        });
      });
      const std::string line = fmt::format("{}  {}\n", digest.substr(digest.find(':') + 1), name);
      if (name != std::string_view("SHA256SUMS") && checksums.find(line) == std::string::npos)
        throw FileError(shown(saved.folder / name) + " does not match its checksum");
    });
    sent_.insert(url);
  }
  return true;
}

void RunCopier::send_files(const CopyOrder& order, UploadIndex& index) {
  for (const std::string& name : files_to_copy(order)) {
    if (index.files.size() >= kMostUploadedFiles && !index.files.contains(name)) {
      warn_once(
          fmt::format("only {} files besides the checkpoints are copied to {}", kMostUploadedFiles, place_.url()));
      continue;
    }
    try {
      send_file(name, read_file(order.out / name, kMostUploadedFileBytes), index);
    } catch (const FileError& error) {
      warn_once(fmt::format("{}, so it is not copied to {}", error.what(), place_.url()));
    }
  }
  if (!order.summary.empty()) send_file(kSummaryName, order.summary, index);
}

void RunCopier::send_file(const std::string& name, const std::string& bytes, UploadIndex& index) {
  const std::string url = place_.url_of(name);
  const std::string digest = digest_of({bytes});
  if (index.files.contains(name)) {
    if (index.files[name] == digest) return;
  } else if (name != kSummaryName || !has_stale_summary_) {
    std::optional<S3Writer::Content> there = place_.bucket.read(url, kMostUploadedFileBytes);
    if (there && there->metadata["run"] != index.run)
      return warn_once(url + " is not this run's, so it stays as it is");
  }
  place_.bucket.put(url, std::ssize(bytes), [&](const Sink& sink) { sink(bytes); },
                    {{"run", index.run}, {"digest", digest}});
  index.files[name] = digest;
}

// Only what the index names is ever deleted.
void RunCopier::delete_unfinished() {
  UploadIndex next = index_;
  try {
    if (has_stale_summary_ && !index_.files.contains(kSummaryName)) place_.bucket.remove(place_.url_of(kSummaryName));
    has_stale_summary_ = false;
    for (const std::string& name : index_.unfinished) {
      sent_.clear();
      for (const char* file : kCheckpointObjects) {
        place_.bucket.remove(place_.url_of(name, file));
        place_.bucket.drop_unfinished(place_.url_of(name, file));
      }
      std::erase(next.unfinished, name);
    }
  } catch (const Outage&) {
    throw;
  } catch (const StoreError& error) {
    warn_once(fmt::format("old files stay in the bucket: {}; {}", error.what(), error.fix));
  }
  if (next.unfinished != index_.unfinished) publish(next);
}

void RunCopier::warn_once(const std::string& text) {
  if (warnings_.insert(text).second) tell("warning: " + text);
}

}  // namespace core

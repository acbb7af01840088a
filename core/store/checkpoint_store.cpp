#include "core/store/checkpoint_store.hpp"

#include <fmt/format.h>

#include <set>

namespace core {
namespace {

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code absent;
  return {fs::directory_iterator(folder, absent), fs::directory_iterator()};
}

}  // namespace

void CheckpointStore::tidy(const Checkpoint* resumed) {
  std::error_code ignored;
  for (const fs::path& path : entries_of(folder_)) {
    const fs::path target = target_of_label(path);
    const bool dangles =
        !target.empty() && !fs::exists(fs::is_symlink(path, ignored) ? path : folder_ / target, ignored);
    if (dangles || is_draft(path)) fs::remove_all(path, ignored);
  }
  if (resumed == nullptr || !fs::equivalent(resumed->folder.parent_path(), folder_, ignored)) return;
  newest_ = resumed->folder;
  // In a copy of the run that followed links, `last` is a folder, and perhaps the only one.
  if (const fs::path own_name = path_for(resumed->record.position.step); newest_.filename() == "last") {
    if (!fs::exists(own_name, ignored)) put_in_place(newest_, own_name);
    newest_ = own_name;
  }
  const std::map<std::string, int64_t> linked = labels();
  for (const auto& [label, step] : resumed->record.labels) {
    // A hook may have moved it on, in on_checkpoint.
    if (!is_name(label, "-") || (linked.contains(label) && linked.at(label) >= step)) continue;
    if (fs::exists(path_for(step), ignored)) {
      link(label, path_for(step));
    } else if (!fs::exists(folder_ / label, ignored)) {
      tell(fmt::format("warning: {} was step {} at this point of the run, and that checkpoint is gone",
                       shown(folder_ / label), step));
    }
  }
  hold("last");
}

std::map<std::string, int64_t> CheckpointStore::labels() const {
  std::map<std::string, int64_t> steps;
  for (const fs::path& path : entries_of(folder_)) {
    const std::optional<int64_t> step = step_in_name(target_of_label(path));
    if (step && path.filename() != "last" && is_name(path.filename().string(), "-")) steps[path.filename()] = *step;
  }
  return steps;
}

void CheckpointStore::write(int64_t step, const CheckpointFiles& files, Names labels, bool in_background) {
  labels.emplace_back("last");
  auto work = [this, path = path_for(step), labels = std::move(labels)](const CheckpointFiles& copy) {
    write_checkpoint(path, copy);
    for (const std::string& label : labels) link(label, path);
    return path;
  };
  if (in_background) {
    writing_ = std::async(std::launch::async, std::move(work), copy_of(files));
    return;
  }
  std::promise<fs::path> written;
  written.set_value(work(files));
  writing_ = written.get_future();
}

std::optional<fs::path> CheckpointStore::collect(bool wait) {
  if (!writing_.valid()) return std::nullopt;
  if (!wait && writing_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return std::nullopt;
  return newest_ = writing_.get();
}

void CheckpointStore::hold(const std::string& label) const {
  if (!newest_.empty()) link(label, newest_);
}

void CheckpointStore::link(const std::string& label, const fs::path& checkpoint) const {
  const fs::path draft = draft_of(folder_ / (label + "." + checkpoint.filename().string()));
  std::error_code error;
  fs::create_directory_symlink(checkpoint.filename(), draft, error);
  // exFAT, SMB and bucket mounts have no links. Whatever else is wrong will fail this too.
  if (error) write_file(draft, {checkpoint.filename().string(), "\n"});
  // A folder of that name is someone's copy.
  if (fs::is_directory(fs::symlink_status(folder_ / label, error))) {
    fs::path kept = folder_ / (label + "-copy");
    while (fs::exists(kept, error)) kept += "-copy";
    put_in_place(folder_ / label, kept);
  }
  put_in_place(draft, folder_ / label);
}

void CheckpointStore::prune() {
  const std::vector<fs::path> all = list_checkpoints(folder_);
  if (keep == 0 || std::ssize(all) <= keep) return;
  std::set<fs::path> held;
  for (const fs::path& path : entries_of(folder_)) held.insert(target_of_label(path));
  // Each loses its name first, so that a kill leaves no half of one under it.
  std::vector<fs::path> doomed;
  for (auto path = all.begin() + keep; path != all.end(); ++path) {
    std::error_code ignored;
    if (!held.contains(path->filename())) fs::rename(*path, doomed.emplace_back(draft_of(*path)), ignored);
  }
  deleting_ = std::async(std::launch::async, [doomed] {
    std::error_code ignored;
    for (const fs::path& path : doomed) fs::remove_all(path, ignored);
  });
}

}  // namespace core

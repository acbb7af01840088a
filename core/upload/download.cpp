#include "core/upload/download.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>

#include "core/base/json.hpp"
#include "core/store/checkpoint.hpp"
#include "core/upload/left_behind.hpp"

namespace core {
namespace {

constexpr const char* kRunRecordName = "run.json";
constexpr const char* kTurnName = "download-lock";

// Ranks that share a folder each come here, and the first does the work. A disk without locks does without.
Descriptor wait_for_turn(const fs::path& out) {
  make_folder(out);
  Descriptor file(draft_of(out / kTurnName), O_RDWR | O_CREAT);
  struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = 0, .l_len = 0, .l_pid = 0};
  fcntl(file.number(), F_OFD_SETLKW, &lock);
  return file;
}

std::optional<CheckpointRecord> newest_sound_in(const fs::path& out) {
  for (const fs::path& folder : list_checkpoints(out / "checkpoints")) {
    std::optional<CheckpointRecord> saved;
    if (Problems damage; collect(damage, [&] { saved = read_checkpoint(folder).record; })) return saved;
  }
  return std::nullopt;
}

fs::path local_name_of(const std::string& checkpoint) { return checkpoint.substr(0, checkpoint.rfind('-')); }

class Download {
 public:
  Download(BucketRun& place, const UploadIndex& index, const fs::path& out)
      : place_(place), index_(index), out_(out), draft_(draft_of(out / "download")) {
    fs::remove_all(draft_);
    make_folder(draft_ / "checkpoints");
    const EarlierRun earlier = look_into(out, {});
    foreign_ = earlier.record ? earlier.record->foreign : earlier.entries;
    // Its checkpoints have shown that a folder without a sound record is this run's.
    if (!earlier.record && !list_checkpoints(out / "checkpoints").empty())
      std::erase_if(foreign_,
                    [&](const std::string& name) { return name == "checkpoints" || index.files.contains(name); });
  }
  Download(const Download&) = delete;
  Download& operator=(const Download&) = delete;

  ~Download() {
    std::error_code ignored;
    fs::remove_all(draft_, ignored);
  }

  void fetch_checkpoints() {
    Problems damage;
    const std::optional<CheckpointRecord> own = newest_sound_in(out_);
    const int64_t own_step = own ? own->position.step : -1;
    for (const std::string& name : index_.checkpoints) {
      const bool is_held = std::ranges::any_of(index_.labels, [&](const auto& label) { return label.second == name; });
      if (checkpoints_.empty() && step_in_bucket_name(name) <= own_step) break;
      if (!checkpoints_.empty() && !is_held) continue;
      if (const std::string fault = fetch_checkpoint(name); fault.empty()) {
        checkpoints_.push_back(name);
      } else {
        damaged_.push_back(name);
        damage.push_back({fmt::format("{} is damaged: {}", place_.url_of("checkpoints/" + name), fault),
                          "copy it there again, or start a new run in another place"});
      }
    }
    if (checkpoints_.empty() && own_step < 0) refuse_if_any(damage);
    for (const Problem& problem : damage) tell("warning: " + problem.text + "; going on without it");
  }

  void fetch_files() {
    for (const auto& [name, digest] : index_.files) {
      if (std::ranges::count(foreign_, name.substr(0, name.find('/'))) > 0) continue;
      std::optional<std::string> bytes = place_.read_sound_file(index_, name);
      if (!bytes) {
        tell(fmt::format("warning: {} is missing or damaged; going on without it", place_.url_of(name)));
        continue;
      }
      // It tells of an end that a damaged checkpoint has undone.
      if (name == "summary.json" && !has_newest()) continue;
      make_folder((draft_ / name).parent_path());
      write_file(draft_ / name, {name == kRunRecordName ? for_this_folder(*bytes) : *bytes});
      files_.push_back(name);
    }
  }

  // With the record first and the checkpoints last, the same command makes up for a kill halfway.
  void put_all_in_place() {
    set_aside_what_gives_way();
    if (checkpoints_.empty() && !index_.checkpoints.empty()) return;
    fs::remove(out_ / "summary.json");
    std::ranges::stable_partition(files_, [](const std::string& name) { return name == kRunRecordName; });
    for (const std::string& name : files_) {
      make_folder((out_ / name).parent_path());
      if (!fs::is_directory(out_ / name)) put_in_place(draft_ / name, out_ / name);
    }
    for (const std::string& name : checkpoints_) {
      make_folder(out_ / "checkpoints");
      put_in_place(draft_ / "checkpoints" / local_name_of(name), out_ / "checkpoints" / local_name_of(name));
      if (name == checkpoints_.front()) link("last", name);
      for (const auto& [label, target] : index_.labels) {
        if (target == name) link(label, name);
      }
    }
  }

 private:
  bool has_newest() const {
    return index_.checkpoints.empty() || (!checkpoints_.empty() && checkpoints_.front() == index_.checkpoints.front());
  }

  // The user may have added lines to the metrics.
  void set_aside_what_gives_way() const {
    Names paths;
    for (const std::string& name : damaged_) {
      make_folder(out_ / "checkpoints");
      put_in_place(draft_ / "checkpoints" / local_name_of(name), out_ / "checkpoints" / name);
      paths.push_back("checkpoints/" + name);
    }
    if (!checkpoints_.empty() && fs::exists(draft_ / "metrics.jsonl") && fs::exists(out_ / "metrics.jsonl"))
      paths.emplace_back("metrics.jsonl");
    if (!paths.empty()) tell(fmt::format("set aside in {}: {}", shown(set_aside(out_, paths)), listed(paths)));
  }

  // Gives what is wrong with it.
  std::string fetch_checkpoint(const std::string& name) {
    tell("downloading " + place_.url_of("checkpoints/" + name));
    const fs::path folder = draft_ / "checkpoints" / local_name_of(name);
    make_folder(folder);
    for (const char* file : kCheckpointObjects) {
      const std::optional<RemoteObject> object = place_.bucket.find(place_.url_of(name, file));
      if (!object) return fmt::format("{} is missing", file);
      stream_to_file(folder / file, [&](const Sink& sink) { place_.bucket.get(*object, 0, object->bytes, sink); });
    }
    try {
      const int64_t step = read_checkpoint(folder).record.position.step;
      return bucket_name_of(step, MappedFile(folder / "SHA256SUMS").bytes()) == name ? "" : "it is another checkpoint";
    } catch (const Damaged& damaged) {
      const std::string& text = damaged.problems().front().text;
      constexpr std::string_view kLead = " is damaged in ";
      return text.substr(text.rfind(kLead) + kLead.size());
    }
  }

  // Two of its fields tell of the other machine's disk.
  std::string for_this_folder(const std::string& record) const {
    Json json = parse_json(record);
    json["foreign"] = foreign_;
    if (!checkpoints_.empty()) {
      const fs::path newest = local_name_of(checkpoints_.front());
      const bool is_same = fs::path(json.value("resume_from", "")).filename() == newest;
      json["resume_from"] = is_same ? (fs::canonical(out_) / "checkpoints" / newest).string() : "";
    }
    return to_text(json);
  }

  void link(const std::string& label, const std::string& checkpoint) const {
    const fs::path draft = draft_ / "checkpoints" / label;
    std::error_code has_no_links;
    fs::create_directory_symlink(local_name_of(checkpoint), draft, has_no_links);
    if (has_no_links) write_file(draft, {local_name_of(checkpoint).string(), "\n"});
    const fs::path path = out_ / "checkpoints" / label;
    if (!fs::is_directory(fs::symlink_status(path))) put_in_place(draft, path);
  }

  BucketRun& place_;
  const UploadIndex& index_;
  fs::path out_;
  fs::path draft_;
  Names foreign_;
  Names checkpoints_;  // these two as far as they are fetched
  Names files_;
  Names damaged_;
};

}  // namespace

std::optional<RunRecord> read_bucket_record(BucketRun& place, const UploadIndex& index) {
  const std::optional<std::string> text = place.read_sound_file(index, kRunRecordName);
  if (!text) return std::nullopt;
  const ScratchFolder folder;
  write_file(folder.path() / kRunRecordName, {*text});
  return look_into(folder.path(), {}).record;
}

bool is_behind_bucket(const fs::path& out, const UploadIndex& index) {
  const EarlierRun own = look_into(out, host_outputs());
  const std::optional<CheckpointRecord> saved = newest_sound_in(out);
  if (!own.record && !saved) return own.outputs.empty();
  if ((own.record ? own.record->id : saved->run_id) != index.run || index.checkpoints.empty()) return false;
  return !saved || (saved->position.step < index.newest_step() && !has_set_aside(out, index.checkpoints.front()));
}

void await_download(const fs::path& out) {
  if (std::error_code absent; fs::exists(draft_of(out / kTurnName), absent)) wait_for_turn(out);
}

void download_run(BucketRun& place, const UploadIndex& index, const fs::path& out) {
  check_available(out);
  const Descriptor turn = wait_for_turn(out);
  if (!is_behind_bucket(out, index)) return;
  Download download(place, index, out);
  download.fetch_checkpoints();
  download.fetch_files();
  download.put_all_in_place();
}

}  // namespace core

#include "core/startup/start_point.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/digest.hpp"
#include "core/base/random_id.hpp"
#include "core/packs/provenance.hpp"
#include "core/startup/resume_check.hpp"

namespace core {
namespace {

Names without_secrets(Names command, const Instances& hooks) {
  for (const Instance& instance : hooks) {
    for (const OptionSpec& option : instance.manifest().options) {
      if (option.key.type != Type::kSecret) continue;
      for (std::string& word : command) {
        const size_t name = word.find(option.key.name, word.find("plugins"));
        if (name != std::string::npos) word.replace(name + option.key.name.size(), std::string::npos, "=<secret>");
      }
    }
  }
  return command;
}

class Decider {
 public:
  Decider(const Plan& plan, const Request& request)
      : plan_(plan), request_(request), earlier_(look_into(plan.out, plan.outputs())) {
    if (!earlier_.record) recover_record();
    if (earlier_.record) earlier_config_ = read_earlier(earlier_.record->config, plan.hooks);
    start_.record_seen = earlier_.record_text;
    RunRecord& record = start_.record;
    record.id = random_id();
    record.command = without_secrets(request.command, plan.hooks);
    record.config = plan.config_text;
    record.request = digest_of_request(plan, request);
    record.reset_state = request.reset_state;
  }

  StartPoint decide() {
    const bool names_path = !request_.resume.empty() && request_.resume != "auto" && request_.resume != "never";
    const bool is_repeat = earlier_.record && earlier_.record->request == start_.record.request && holds_this_run() &&
                           differences(earlier_config_, plan_.config).empty();
    const bool refused_at_start = earlier_.status == "failed" && earlier_.steps == 0 && own_checkpoints().empty();
    if (is_repeat && !has_ended() && !refused_at_start) {
      go_on(true);
    } else if (request_.overwrite || earlier_.outputs.empty() || refused_at_start) {
      begin_anew(names_path);
    } else if (!earlier_.record) {
      refuse_to_touch("holds files that a run would write over: " + listed(earlier_.outputs));
    } else if (names_path) {
      go_back();
    } else if (request_.resume == "never") {
      refuse_to_touch("holds an earlier run, and --resume is never");
    } else {
      go_on(false);
    }
    if (start_.checkpoint) {
      check_resumable(plan_, *start_.checkpoint, start_.record.reset_state, start_.notes);
      // A run that had stopped goes on only as another run.
      CheckpointRecord& saved = start_.checkpoint->record;
      if (took_named_ || !is_same_run(read_earlier(saved.config, plan_.hooks), plan_.config))
        saved.position.stop.clear();
    } else if (!request_.reset_state.empty() && !start_.is_done) {
      start_.notes.emplace_back("--reset-state does nothing here, since the run starts from its beginning");
    }
    return std::move(start_);
  }

 private:
  bool has_ended() const { return earlier_.status == "finished" || earlier_.status == "stopped"; }
  std::vector<fs::path> own_checkpoints() const { return list_checkpoints(plan_.out / "checkpoints"); }

  // A checkpoint knows all that matters of a run.json that is lost or damaged.
  void recover_record() {
    for (const fs::path& folder : own_checkpoints()) {
      CheckpointRecord saved;
      if (Problems damage; !collect(damage, [&] { saved = read_checkpoint(folder).record; })) continue;
      RunRecord& record = earlier_.record.emplace();
      record.id = saved.run_id;
      record.config = saved.config;
      record.data = saved.data;
      record.data_sample = saved.data_sample;
      std::ranges::set_difference(earlier_.entries, earlier_.outputs, std::back_inserter(record.foreign));
      start_.notes.push_back(fmt::format("warning: {} is missing or damaged, so the run is known by {}",
                                         shown(plan_.out / "run.json"), shown(folder)));
      return;
    }
  }

  bool holds_these_images() const {
    return plan_.train->is_same_as(earlier_.record.value().data, earlier_.record.value().data_sample);
  }

  bool holds_this_run() const { return is_same_run(earlier_config_, plan_.config) && holds_these_images(); }

  bool is_own(const Checkpoint& checkpoint) const {
    std::error_code absent;
    return fs::equivalent(checkpoint.folder.parent_path(), plan_.out / "checkpoints", absent);
  }

  [[noreturn]] void refuse_to_touch(const std::string& found, const std::string& also = "", Names notes = {}) const {
    throw Refusal(Problem{fmt::format("the output folder {} {}", shown(plan_.out), found),
                          fmt::format("give another --out, or --overwrite to set that aside{}", also),
                          std::move(notes)});
  }

  const Checkpoint& resume_from_named() {
    const Checkpoint& named = start_.checkpoint.emplace(find_checkpoint(resolve_path(request_.resume, {})));
    start_.record.resume_from = named.folder;
    took_named_ = true;
    return named;
  }

  // An entry is the user's if it was there before the earlier run, has come since its end, or is read by this one.
  bool is_the_users(const std::string& entry) const {
    if (std::ranges::count(earlier_.outputs, entry) > 0) return false;
    if (!earlier_.record || std::ranges::count(earlier_.record->foreign, entry) > 0) return true;
    std::error_code unknown;
    const fs::file_time_type end = fs::last_write_time(plan_.out / "summary.json", unknown);
    if (!unknown && fs::last_write_time(plan_.out / entry, unknown) > end) return true;
    std::vector<fs::path> inputs;
    for (const Dataset* data : plan_.all()) std::ranges::move(data->files(), std::back_inserter(inputs));
    for (const Instance& instance : plan_.hooks) inputs.push_back(instance.file.path);
    inputs.push_back(resolve_path(request_.config, {}));
    if (!request_.resume.empty()) inputs.push_back(resolve_path(request_.resume, {}));
    return std::ranges::any_of(
        inputs, [&](const fs::path& input) { return *(input.lexically_relative(plan_.out) / ".").begin() == entry; });
  }

  void begin_anew(bool names_path) {
    for (const std::string& entry : earlier_.entries) {
      (is_the_users(entry) ? start_.record.foreign : start_.to_set_aside).push_back(entry);
    }
    // Last, so that after a kill halfway the same command sets aside the rest.
    std::ranges::stable_partition(start_.to_set_aside, [](const std::string& entry) { return entry != "run.json"; });
    if (names_path && is_own(resume_from_named())) {
      throw Refusal(
          Problem{fmt::format("--resume names {}, which --overwrite would set aside", shown(start_.record.resume_from)),
                  "leave out --overwrite to go back to it, or give another --out"});
    }
  }

  void inherit(const RunRecord& earlier) {
    start_.record.id = earlier.id;
    start_.record.attempt = earlier.attempt + 1;
    start_.record.foreign = earlier.foreign;
    for (const std::string& output : earlier_.outputs) {
      if (std::ranges::count(earlier.foreign, output) == 0) continue;
      throw Refusal(Problem{fmt::format("{} is not this run's, and a hook that is new to it would write over it",
                                        shown(plan_.out / output)),
                            "move it out of the folder"});
    }
    // A name whose file has been moved away is free again.
    std::erase_if(start_.record.foreign,
                  [&](const std::string& entry) { return std::ranges::count(earlier_.entries, entry) == 0; });
  }

  void go_back() {
    const Checkpoint& named = resume_from_named();
    if (!is_own(named)) refuse_to_touch("holds an earlier run, and --resume names a checkpoint of another");
    inherit(earlier_.record.value());
    for (const fs::path& each : own_checkpoints()) {
      if (step_of(each) > named.record.position.step) start_.to_set_aside.push_back("checkpoints" / each.filename());
    }
    if (!earlier_.status.empty()) start_.to_set_aside.emplace_back("summary.json");
  }

  void go_on(bool is_repeat) {
    const RunRecord& earlier = earlier_.record.value();
    const bool is_same = holds_this_run();
    if (request_.resume.empty() && (!is_same || has_ended())) refuse_unasked(is_same);
    if (has_ended() && is_same) {
      start_.is_done = true;
      start_.record.id = earlier.id;
      start_.notes = rebuilt_hooks();
      return;
    }
    inherit(earlier);
    find_newest_sound();
    // The checkpoint that the run was pointed at may lie elsewhere, and then no newer one has been saved yet.
    const fs::path named = earlier.resume_from;
    std::error_code absent;
    const bool is_listed =
        step_in_name(named) && fs::equivalent(named.parent_path(), plan_.out / "checkpoints", absent);
    if (is_same && !named.empty() && !is_listed &&
        (!start_.checkpoint || step_of(named) > start_.checkpoint->record.position.step)) {
      start_.checkpoint = read_checkpoint(named);
    }
    if (!start_.checkpoint) {
      if (has_ended() || !is_same) refuse_to_touch("holds another run, which left no checkpoint to go on from");
      start_.notes.emplace_back("the earlier attempt left no checkpoint, so the run starts from its beginning");
      return;
    }
    // What was reset stays reset until a newer checkpoint holds the result, and then the flag has done its work.
    start_.record.resume_from = start_.checkpoint->folder;
    if (is_repeat || (is_same && request_.reset_state.empty())) {
      start_.record.reset_state = start_.record.resume_from == earlier.resume_from ? earlier.reset_state : Names{};
    }
  }

  Names rebuilt_hooks() const {
    Names notes;
    for (const Instance& instance : plan_.hooks) {
      const auto then = earlier_.digests.find(instance.name);
      if (then == earlier_.digests.end() || then->second == instance.file.digest) continue;
      notes.push_back(fmt::format("hook '{}' has changed since; --overwrite runs it anew", instance.name));
    }
    return notes;
  }

  [[noreturn]] void refuse_unasked(bool is_same) const {
    if (is_same) refuse_to_touch(fmt::format("holds this run already, {}", earlier_.status), "", rebuilt_hooks());
    Names notes = describe_changes(earlier_config_, plan_.config);
    if (const std::string& data = plan_.train->identity(); !holds_these_images()) {
      notes.insert(notes.begin(), fmt::format("data.train holds {}; that run's held {}", data, earlier_.record->data));
      refuse_to_touch("holds a run on other images", "", notes);
    }
    refuse_to_touch("holds a run with another config", ", or --resume auto to go on with these changes", notes);
  }

  void find_newest_sound() {
    Problems damage;
    for (const fs::path& folder : own_checkpoints()) {
      try {
        start_.checkpoint = read_checkpoint(fs::canonical(folder));
        return;
      } catch (const Damaged& damaged) {
        damage.push_back({damaged.problems()[0].text,
                          request_.overwrite
                              ? "copy it again; to start anew, give another --out, since --overwrite has been used once"
                              : "copy it again, or give --overwrite to set the run aside and start anew"});
        start_.notes.push_back(fmt::format("warning: {}; going on from the one before", damage.back().text));
        start_.to_set_aside.push_back("checkpoints" / folder.filename());
      }
    }
    refuse_if_any(damage);
  }

  const Plan& plan_;
  const Request& request_;
  EarlierRun earlier_;
  Node earlier_config_;
  StartPoint start_;
  bool took_named_ = false;
};

}  // namespace

// A rebuilt hook of the user's makes it another request, and an upgraded ssl-run does not.
std::string digest_of_request(const Plan& plan, const Request& request) {
  std::string text = fmt::format("{}\n{}\n{}\n", request.overwrite, request.resume, listed(request.reset_state, 1000));
  for (const Instance& instance : plan.hooks) text += instance.file.is_stock ? "" : instance.file.digest;
  return digest_of({text});
}

StartPoint decide_start(const Plan& plan, const Request& request) { return Decider(plan, request).decide(); }

FolderLock claim_folder(const Plan& plan, const StartPoint& start) {
  FolderLock lock(plan.out);
  if (look_into(plan.out, {}).record_text != start.record_seen) {
    throw Refusal(
        Problem{fmt::format("another run has used the output folder {} while this one started", shown(plan.out)),
                "run the command again, or give another --out"});
  }
  if (!start.to_set_aside.empty()) {
    const fs::path aside = set_aside(plan.out, start.to_set_aside);
    // The lines of steps that are made again are dropped from the one that stays.
    std::error_code absent;
    fs::copy_file(plan.out / "metrics.jsonl", aside / "metrics.jsonl", absent);
    tell(fmt::format("set aside in {}: {}", shown(aside), listed(start.to_set_aside)));
  }
  fs::remove(plan.out / "summary.json");
  Json hooks = Json::object();
  for (const Instance& instance : plan.hooks) hooks[instance.name] = packs::provenance_of(instance.file);
  write_run_record(plan.out, start.record, hooks);
  write_file(plan.out / "config.yaml", {plan.config_text});
  return lock;
}

}  // namespace core

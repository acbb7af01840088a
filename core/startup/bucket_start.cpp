#include "core/startup/bucket_start.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <list>

#include "core/base/json.hpp"
#include "core/base/url.hpp"
#include "core/startup/plan_steps.hpp"
#include "core/startup/resume_check.hpp"
#include "core/upload/download.hpp"
#include "core/upload/run_copier.hpp"

namespace core {
namespace {

constexpr double kSecondsForBucket = 60;

// What fails in the work is a refusal about `subject`.
template <class Work>
auto refusing_as(const std::string& subject, const Work& work) {
  try {
    return work();
  } catch (const StoreError& error) {
    throw Refusal(Problem{fmt::format("{}: {}", subject, error.what()), error.fix});
  }
}

std::string checked_run_url(const std::string& subject, const std::string& url) {
  const std::string fault = fault_in_run_url(url);
  if (fault.empty()) return url;
  throw Refusal(Problem{fmt::format("{} {}", subject, fault),
                        "write it so; the keys go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and a service other "
                        "than Amazon's in AWS_ENDPOINT_URL"});
}

struct NamedBucket {
  NamedBucket(std::string given_as, const std::string& url)
      : subject(std::move(given_as)),
        place(checked_run_url(subject, url), kSecondsForBucket),
        index(place.read_index()) {}

  std::string subject;
  BucketRun place;
  std::optional<UploadIndex> index;
  const Instance* hook = nullptr;  // that copies to it
};

std::list<NamedBucket> upload_targets(const Instances& hooks) {
  std::list<NamedBucket> targets;
  for (const Instance& hook : hooks) {
    if (!hook.manifest().needs("host.upload")) continue;
    for (const OptionSpec& option : hook.manifest().options) {
      if (option.key.name != "to" || option.key.type != Type::kText || !hook.options.has("to")) continue;
      const std::string subject = hook.subject_of(option);
      refusing_as(subject, [&] { targets.emplace_back(subject, hook.options.text("to")).hook = &hook; });
    }
  }
  return targets;
}

class BucketStart {
 public:
  BucketStart(Request request, bool will_run) : request_(std::move(request)), will_run_(will_run) {}

  std::pair<Plan, StartPoint> decide() {
    if (is_remote(request_.resume)) refusing_as("--resume", [&] { take_named(); });
    saved_before_ = list_checkpoints(output_folder_of(request_) / "checkpoints");
    plan_ = make_plan(request_, will_run_);
    std::list<NamedBucket> targets = upload_targets(plan_.hooks);
    for (NamedBucket& target : targets) {
      if (target.index) refusing_as(target.subject, [&] { take_if_ours(target.place, *target.index); });
    }
    StartPoint start = decide_start(plan_, request_);
    if (!awaited_run_.empty()) {
      start.record.id = awaited_run_;
      start.awaits_download = awaits_checkpoint_;
    }
    start.notes.insert(start.notes.end(), notes_.begin(), notes_.end());
    if (plan_.rank_info.rank == 0) {
      for (NamedBucket& target : targets) refusing_as(target.subject, [&] { check_target(target, start); });
    }
    return {std::move(plan_), std::move(start)};
  }

 private:
  // Before the plan is made, since that looks at the checkpoint for pinned packs and the first weights.
  void take_named() {
    NamedBucket named("--resume", std::exchange(request_.resume, "auto"));
    if (!named.index || named.index->checkpoints.empty()) {
      if (!named.index) require_bucket(named.place);
      throw Refusal(Problem{fmt::format("--resume: {} holds no whole checkpoint of a run", named.place.url()),
                            "name the address that the run's upload hook was given"});
    }
    Plan early;
    early.out = output_folder_of(request_);
    await_download(early.out);
    const EarlierRun own = look_into(early.out, host_outputs());
    if (request_.overwrite || (own.record ? own.record->id != named.index->run : !own.outputs.empty())) {
      throw Refusal(Problem{
          request_.overwrite
              ? "--overwrite starts a run again, and --resume names one in a bucket to go on with"
              : fmt::format("the output folder {} holds another run than {}", shown(early.out), named.place.url()),
          "give an --out that is empty, without --overwrite"});
    }
    if (!is_behind_bucket(early.out, *named.index)) return;
    // When the command is repeated on yet another machine, the place that it copies to has the later state.
    Problems told_later;
    collect(told_later, [&] { configure_and_link(early, request_, told_later); });
    for (NamedBucket& target : told_later.empty() ? upload_targets(early.hooks) : std::list<NamedBucket>()) {
      if (target.index && !target.index->checkpoints.empty() && target.index->run == named.index->run)
        return fetch(target.place, *target.index, early.out);
    }
    fetch(named.place, *named.index, early.out);
  }

  // A listing tells a missing bucket from a missing object.
  static void require_bucket(BucketRun& place) {
    place.bucket.list(place.url_of("upload.json"), [](const RemoteObject&) {});
  }

  // Not even --resume auto takes a run with another config: that may be a sweep whose runs were given one address.
  bool is_this_commands(BucketRun& place, const UploadIndex& index) {
    const std::optional<RunRecord> record = read_bucket_record(place, index);
    if (!record) return false;
    if (!plan_.train->is_same_as(record->data, record->data_sample)) {
      why_another_ = {fmt::format("data.train holds {}; that run's held {}", plan_.train->identity(), record->data)};
      return false;
    }
    if (const Node config = read_earlier(record->config, plan_.hooks); !is_same_run(config, plan_.config)) {
      why_another_ = describe_changes(config, plan_.config);
      return false;
    }
    // As in a folder, the flags that start anew take effect only the first time.
    const bool asks_for_new = request_.overwrite || (!request_.resume.empty() && request_.resume != "auto");
    return !asks_for_new || (record->request == digest_of_request(plan_, request_) && !has_ended(place, index));
  }

  void take_if_ours(BucketRun& place, const UploadIndex& index) {
    if (!awaited_run_.empty()) return;
    const std::optional<RunRecord> own = look_into(plan_.out, {}).record;
    if (!own && !is_this_commands(place, index)) return;
    // Another rank may be in the middle of the download, or have done it while this one made its plan.
    if (is_behind_bucket(plan_.out, index)) {
      fetch(place, index, plan_.out);
    } else if (own && own->id == index.run && own->attempt < index.attempt) {
      refuse_if_parted(place, index, *own);
    }
    await_download(plan_.out);
    if (will_run_ && list_checkpoints(plan_.out / "checkpoints") != saved_before_) {
      plan_ = {};
      plan_ = make_plan(request_, will_run_);
    }
  }

  // This folder is further on, but another machine has since taken the run another way.
  void refuse_if_parted(BucketRun& place, const UploadIndex& index, const RunRecord& own) const {
    const std::optional<RunRecord> theirs = read_bucket_record(place, index);
    if (!theirs || index.checkpoints.empty()) return;
    const Node before = read_earlier(own.config, plan_.hooks);
    const Node since = read_earlier(theirs->config, plan_.hooks);
    if (is_same_run(before, since) || is_same_run(since, plan_.config)) return;
    throw Refusal(
        Problem{fmt::format("{} has this run as another machine went on with it, with another config than {}",
                            place.url(), shown(plan_.out)),
                "to follow the bucket, give an --out that is empty; to keep to this folder, upload to another path",
                describe_changes(before, since)});
  }

  static bool has_ended(BucketRun& place, const UploadIndex& index) {
    const Json summary = Json::parse(place.read_sound_file(index, "summary.json").value_or(""), nullptr, false);
    return summary.contains("status") && (summary["status"] == "finished" || summary["status"] == "stopped");
  }

  void fetch(BucketRun& place, const UploadIndex& index, const fs::path& out) {
    if (will_run_) return download_run(place, index, out);
    awaited_run_ = index.run;
    awaits_checkpoint_ = !index.checkpoints.empty();
    if (awaits_checkpoint_)
      notes_.push_back(fmt::format("step {} is to be downloaded from {}", index.newest_step(), place.url()));
  }

  void check_target(NamedBucket& target, StartPoint& start) const {
    BucketRun& place = target.place;
    if (!target.index) place.require_empty();
    const UploadIndex index = target.index.value_or(UploadIndex{start.record.id});
    if (index.run != start.record.id) {
      // One that never saved gives way to its own folder's next run, or to any if it left nothing at all.
      const bool is_own = start.record_seen.find(index.run) != std::string::npos;
      const bool gives_way = index.checkpoints.empty() && (is_own || index.files.empty());
      if (!gives_way || start.checkpoint || start.is_done) {
        throw Refusal(Problem{fmt::format("{}: {} holds another run", target.subject, place.url()),
                              fmt::format("name a path that is empty; or, to go on with that run, give --resume {} and "
                                          "an --out that is empty",
                                          shell_word(place.url())),
                              why_another_});
      }
      start.record.id = index.run;
    }
    if (start.is_done) return finish_copy(target, index, start);
    start.record.attempt = std::max(start.record.attempt, index.attempt + 1);
    place.bucket.check_writable(place.url_of("upload.json"));
    if (!plan_.wants_checkpoints())
      start.notes.push_back(
          fmt::format("warning: no hook saves checkpoints, so {} gets one only after a signal", place.url()));
  }

  // The run has ended, and its last copy may have failed.
  void finish_copy(const NamedBucket& target, const UploadIndex& index, StartPoint& start) const {
    const BucketRun& place = target.place;
    const std::optional<RunRecord> own = look_into(plan_.out, {}).record;
    if (!own || !will_run_ || index.attempt > own->attempt) return;
    if (index.attempt == own->attempt && index.files.contains("summary.json")) return;
    CopyOrder order{plan_.out, own->id, own->attempt, 0, outputs_to_copy(plan_)};
    // The hook is not loaded, so it is known by the options that the stock one has.
    for (const OptionSpec& option : target.hook->manifest().options) {
      const Options& given = target.hook->options;
      if (!given.has(option.key.name)) continue;
      if (option.key.name == "keep" && option.key.type == Type::kInt)
        order.keep = given.integer_if_given("keep").value_or(0);
      if (option.key.name == "also" && option.key.type == Type::kText)
        std::ranges::move(given.texts("also"), std::back_inserter(order.files));
    }
    RunCopier(place.url(), kSecondsForBucket).copy(order, [] { return false; });
    start.notes.push_back(fmt::format("the run's end has now been copied to {}", place.url()));
  }

  Request request_;
  bool will_run_;
  Plan plan_;
  std::vector<fs::path> saved_before_;  // the checkpoints that the plan has seen
  std::string awaited_run_;             // the id of the run that `check` has not downloaded
  bool awaits_checkpoint_ = false;
  Names why_another_;
  Names notes_;
};

}  // namespace

std::pair<Plan, StartPoint> plan_with_buckets(const Request& request, bool will_run) {
  return BucketStart(request, will_run).decide();
}

Names outputs_to_copy(const Plan& plan) {
  Names names = plan.outputs();
  std::error_code absent;
  std::erase_if(names, [&](const std::string& name) { return !fs::is_regular_file(plan.out / name, absent); });
  return names;
}

}  // namespace core

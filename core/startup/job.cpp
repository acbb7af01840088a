#include "core/startup/job.hpp"

#include <fmt/format.h>

#include "core/base/digest.hpp"
#include "core/base/json.hpp"
#include "core/base/signals.hpp"
#include "core/model/engine_library.hpp"
#include "core/ranks/launcher.hpp"
#include "core/startup/bucket_start.hpp"
#include "core/startup/findings.hpp"
#include "core/startup/resume_check.hpp"

namespace core {
namespace {

// For a rank that has no plan to wait for the others, so as to tell them.
constexpr double kSecondsToRefuse = 60;

void prepare(Job& job, const Request& request) {
  std::tie(job.plan, job.start) = plan_with_buckets(request, /*will_run=*/true);
  if (job.start.is_done) return;
  job.plan.settings.reads_weights = !job.start.checkpoint;
  watch_for_signals();
  Problems problems;
  for (Dataset* data : job.plan.all()) collect(problems, [&] { data->load(); });
  refuse_if_any(problems);
}

// Paths are left out, since machines may keep the same things in different places.
Json facts_of(const Job& job, const Request& request) {
  const Plan& plan = job.plan;
  const std::optional<Checkpoint>& checkpoint = job.start.checkpoint;
  std::string start = job.start.is_done ? "a run that has ended" : "a fresh start";
  if (checkpoint) start = fmt::format("step {} of run {}", checkpoint->record.position.step, checkpoint->record.run_id);
  Json facts = {{"the versions", fmt::format("hook ABI {} and LibTorch {}", SSLRUN_ABI_VERSION, libtorch_version())},
                {"the rehearsal", request.rehearse ? "it on" : "it off"},
                {"train.parallel", plan.settings.train.text("parallel")},
                {"data.train", plan.train->identity()},
                {"data.test", plan.test ? plan.test->identity() : "none"},
                {"data.eval_train", plan.eval_train ? plan.eval_train->identity() : "none"},
                {"the output folder", start}};
  for (const Instance& instance : plan.hooks) facts[fmt::format("hook '{}'", instance.name)] = instance.file.digest;
  for (const Node* trunk : {&plan.config["trunk"], &plan.config["method"]["teacher"]}) {
    for (const char* key : {"weights", "file"}) {
      const fs::path file = (*trunk)[key].text;
      // A resume does not read the first weights again.
      if (fs::is_regular_file(file) && (!checkpoint || key == std::string_view("file")))
        facts[fmt::format("{}.{}", trunk->key, key)] = digest_of({MappedFile(file).bytes()});
    }
  }
  return {{"facts", facts},
          {"config", plan.config_text},
          {"id", job.start.record.id},
          {"attempt", job.start.record.attempt}};
}

void compare_with_first(const Job& job, const Json& mine, const Json& first) {
  Problems problems;
  if (const Node config = read_earlier(first.at("config"), job.plan.hooks); !is_same_run(config, job.plan.config)) {
    problems.push_back({"the config differs from that of rank 0", "give every rank the same config and flags",
                        describe_changes(config, job.plan.config)});
  }
  for (const auto& [subject, own] : mine.at("facts").items()) {
    const Json& expected = first.at("facts").value(subject, own);
    if (own == expected) continue;
    problems.push_back({fmt::format("the ranks differ in {}: rank 0 has {}, and this one {}", subject,
                                    expected.get<std::string>(), own.get<std::string>()),
                        subject == "the output folder"
                            ? "to go on from a checkpoint, put --out where all machines see it"
                            : "make it the same on every machine"});
  }
  refuse_if_any(problems);
}

std::exception_ptr try_to_prepare(Job& job, const Request& request) {
  try {
    prepare(job, request);
  } catch (const std::exception&) {
    return std::current_exception();
  }
  return nullptr;
}

void compare_with_others(Job& job, const Request& request, const std::exception_ptr& failure) {
  const AllGather all_gather = [&](const std::string& mine) { return job.rendezvous->all_gather(mine); };
  run_on_all_ranks(all_gather, [&] {
    if (failure) std::rethrow_exception(failure);
  });
  const Json mine = facts_of(job, request);
  const Json first = parse_json(all_gather(to_text(mine)).front());
  run_on_all_ranks(all_gather, [&] { compare_with_first(job, mine, first); });
  job.start.record.id = first.at("id");
  job.start.record.attempt = first.at("attempt");
}

void join_and_compare(Job& job, const Request& request, const RankInfo& rank_info) {
  const std::exception_ptr failure = try_to_prepare(job, request);
  const double timeout = job.plan.train ? job.plan.settings.train.number("timeout_s") : kSecondsToRefuse;
  try {
    job.rendezvous = std::make_unique<Rendezvous>(load_network(), rank_info, timeout);
  } catch (const Refusal&) {
    if (!failure) throw;
    std::rethrow_exception(failure);
  }
  try {
    compare_with_others(job, request, failure);
  } catch (const Refusal&) {
    if (!job.rendezvous->is_restart()) throw;
    // A rank may have looked at the output folder while the earlier rank 0 still held it, or had yet to save.
    compare_with_others(job, request, try_to_prepare(job, request));
  }
}

}  // namespace

Job open_job(const Request& request, RankInfo& rank_info) {
  Job job;
  rank_info = find_rank_info(request.ranks);
  if (rank_info.size > 1 && !rank_info.is_to_launch()) {
    join_and_compare(job, request, rank_info);
    return job;
  }
  prepare(job, request);
  if (job.start.is_done) return job;
  if (rank_info.is_to_launch()) job.status = launch(load_network(), rank_info, job.plan.threads);
  if (job.status) return job;
  job.plan.rank_info = rank_info;
  job.rendezvous = std::make_unique<Rendezvous>(load_network(), rank_info, job.plan.settings.train.number("timeout_s"));
  return job;
}

}  // namespace core

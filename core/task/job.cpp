#include "core/task/job.hpp"

#include <fmt/format.h>

#include "core/base/digest.hpp"
#include "core/ranks/launcher.hpp"
#include "core/store/json.hpp"
#include "core/task/fit.hpp"
#include "core/task/session.hpp"
#include "core/task/signals.hpp"
#include "core/task/together.hpp"

namespace core {
namespace {

// For a rank that has no plan to wait for the others, so as to tell them.
constexpr double kSecondsToRefuse = 60;

void prepare(Job& job, const Request& request) {
  job.plan = make_plan(request);
  job.start = decide_start(job.plan, request);
  if (job.start.is_done) return;
  watch_for_signals();
  Problems problems;
  collect(problems, [&] { job.plan.train->load(); });
  if (job.plan.test) collect(problems, [&] { job.plan.test->load(); });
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
                {"the output folder", start}};
  for (const Instance& instance : plan.hooks) facts[fmt::format("hook '{}'", instance.name)] = instance.file.digest;
  for (const char* key : {"weights", "file"}) {
    const fs::path file = plan.config["trunk"][key].text;
    // A resume does not read the first weights again.
    if (fs::is_regular_file(file) && (!checkpoint || key == std::string_view("file")))
      facts[fmt::format("trunk.{}", key)] = digest_of({MappedFile(file).bytes()});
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

void meet_and_compare(Job& job, const Request& request, const Place& place) {
  std::exception_ptr failure;
  try {
    prepare(job, request);
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  const double timeout = job.plan.train ? job.plan.settings.train.number("timeout_s") : kSecondsToRefuse;
  try {
    job.meeting = std::make_unique<Meeting>(load_network(), place, timeout);
  } catch (const Refusal&) {
    if (!failure) throw;
    std::rethrow_exception(failure);
  }
  const Exchange exchange = [&](const std::string& mine) { return job.meeting->exchange(mine); };
  together(exchange, [&] {
    if (failure) std::rethrow_exception(failure);
  });
  const Json mine = facts_of(job, request);
  const Json first = parse_json(exchange(to_text(mine)).front());
  together(exchange, [&] { compare_with_first(job, mine, first); });
  job.start.record.id = first.at("id");
  job.start.record.attempt = first.at("attempt");
}

}  // namespace

Job open_job(const Request& request, Place& place) {
  Job job;
  place = find_place(request.ranks);
  if (place.size > 1 && !place.is_to_launch()) {
    meet_and_compare(job, request, place);
    return job;
  }
  prepare(job, request);
  if (job.start.is_done) return job;
  if (place.is_to_launch()) job.status = launch(load_network(), place, job.plan.threads);
  if (job.status) return job;
  job.plan.place = place;
  job.meeting = std::make_unique<Meeting>(load_network(), place, job.plan.settings.train.number("timeout_s"));
  return job;
}

const Network& load_network() { return *static_cast<const Network*>(engine_symbol("sslrun_network")); }

}  // namespace core

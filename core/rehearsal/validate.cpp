#include "core/rehearsal/validate.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/digest.hpp"
#include "core/base/signals.hpp"
#include "core/data/random.hpp"
#include "core/hooks/link/catalog.hpp"
#include "core/model/engine_library.hpp"
#include "core/packs/pack_choice.hpp"
#include "core/rehearsal/coverage.hpp"
#include "core/rehearsal/late_steps.hpp"
#include "core/rehearsal/python_coverage.hpp"
#include "core/rehearsal/rehearsal.hpp"
#include "core/rehearsal/situations.hpp"
#include "core/rehearsal/validate_linkage.hpp"

namespace core {
namespace {

fs::path write_tiny_run(const fs::path& folder) {
  using namespace std::string_literals;
  constexpr int kImages = 16;
  std::string images = "\0\0\x08\x04\0\0\0\x10\0\0\0\x10\0\0\0\x10\0\0\0\x03"s;
  std::string labels = "\0\0\x08\x01\0\0\0\x10"s;
  Random random{};
  for (int i = 0; i < kImages * 16 * 16 * 3; ++i) images += static_cast<char>(random.next());
  for (int i = 0; i < kImages; ++i) labels += static_cast<char>(i % 4);
  write_file(folder / "images-idx4", {images});
  write_file(folder / "labels-idx1", {labels});
  write_file(folder / "validate.yaml", {"data: {train: images-idx4, test: images-idx4, workers: 0}\n"
                                        "method: {hidden_size: 16, output_size: 8}\n"
                                        "trunk: {widths: [8, 8, 16, 16]}\n"
                                        "train: {batch_size: 8, precision: fp32, threads: 1}\n"});
  return folder / "validate.yaml";
}

// Values in YAML.
Names edges_of(const Key& key) {
  Names edges;
  for (const std::string& word : key.words) edges.push_back(word);
  if (key.type == Type::kBool) edges = {"true", "false"};
  if (key.type == Type::kText && key.words.empty() && !key.is_list) edges.emplace_back("''");
  if (key.type == Type::kInt || key.type == Type::kFloat) {
    std::set<double> numbers = {key.min, key.max, std::clamp(0.0, key.min, std::max(key.min, key.max))};
    if (!std::isfinite(key.min) && key.max >= -1) numbers.insert(-1);
    for (const double number : numbers) {
      if (std::isfinite(number)) edges.push_back(fmt::format("{}", number));
    }
  }
  if (key.is_list) edges.emplace_back("[]");
  return edges;
}

// All that the hook has done to a run, as far as the host can see.
std::string fingerprint(Runtime& runtime, double loss, const std::string& name) {
  std::string seen;
  for (Dispatcher::Hook& hook : runtime.dispatcher().hooks()) {
    const Instance& instance = *hook.instance;
    if (instance.name != name) continue;
    if (instance.manifest().state_version != 0) seen += runtime.dispatcher().save_state(hook);
    for (const std::string& metric : instance.named_by(Role::kWrites))
      seen += fmt::format("{} ", runtime.scalars.find(metric)->value);
  }
  for (const auto& [knob_name, knob] : runtime.scalars.knobs) seen += fmt::format("{} ", knob.value());
  return digest_of({seen, fmt::format("{}", loss)});
}

class Suite {
 public:
  Suite(std::string name, const Request& request)
      : name_(std::move(name)), request_(request), plan_(loaded_plan(request)) {}

  const Instance& instance() const {
    const auto found = std::ranges::find(plan_.hooks, name_, &Instance::name);
    if (found != plan_.hooks.end()) return *found;
    throw Refusal(
        Problem{fmt::format("hook '{}' is dropped, so it cannot be validated", name_), "leave it out of --without"});
  }

  bool may_run() const { return !left_out_of_rehearsal(plan_.hooks).contains(name_); }

  Verdict life_cycle() {
    const Findings findings =
        run(plan_, rehearsed(plan_), [](Situations& situations, ChildProcess&) { situations.all(); });
    const std::set<std::string> warnings(findings.warnings.begin(), findings.warnings.end());
    return {
        "life cycle", "every event, with the rare ones forced", findings.problems, {warnings.begin(), warnings.end()}};
  }

  Verdict two_instances() {
    Verdict verdict{"two instances", "side by side, and one after the other"};
    Instances twins = rehearsed(plan_);
    twins.push_back(instance());
    twins.back().name += "-twin";
    verdict.problems = run(plan_, twins, [](Situations& situations, ChildProcess&) { situations.ordinary(); }).problems;
    const Names repeated = fingerprints([](Situations& situations) { situations.ordinary() && situations.ordinary(); });
    if (verdict.problems.empty() && is_repeatable() && repeated.size() == 2 && repeated[0] != repeated[1]) {
      verdict.problems.push_back(
          {fmt::format("a second instance of hook '{}' acts otherwise than the first did", name_),
           "keep all that changes in the hook's own struct, and nothing in static variables"});
    }
    return verdict;
  }

  Verdict state() {
    Verdict verdict{"state round trip", "a tiny run that is resumed ends as an unbroken one does"};
    if (instance().manifest().state_version == 0) verdict.remark = "it declares no state, so a resume starts it afresh";
    const Names resumed = fingerprints([](Situations& situations) { situations.signalled_and_resumed(); });
    if (!is_repeatable()) {
      verdict.remark = "saved and restored; two unbroken runs differ already, so a resumed one is not compared";
    } else if (resumed.empty() || resumed.back() != unbroken_.at(0)) {
      verdict.remark = "saved and restored";
      verdict.warnings.push_back(
          fmt::format("a resumed run ends otherwise than an unbroken one; unless '{}' counts starts or checkpoints, it "
                      "has a member that "
                      "should be saved",
                      name_));
    }
    return verdict;
  }

  Verdict option_edges() {
    Verdict verdict{"option edges"};
    int64_t tried = 0;
    for (const OptionSpec& option : instance().manifest().options) {
      for (const std::string& edge : option.role == Role::kValue ? edges_of(option.key) : Names{}) {
        ++tried;
        for (Problem& problem : try_edge(fmt::format("plugins.{}.{}={}", name_, option.key.name, edge))) {
          problem.notes.push_back(fmt::format("option: {} is {}", option.key.name, edge));
          problem.fix = "narrow the option with a min, a max or choices, refuse the value in on_start, or handle it";
          verdict.problems.push_back(std::move(problem));
        }
      }
    }
    verdict.remark = counted(tried, "value");
    return verdict;
  }

  // The run is a long one, unless the request says otherwise, so that it has late steps.
  Verdict coverage(const Coverage& lines) const {
    Request request = request_;
    request.sets.insert(request.sets.begin(), "train.epochs=1000");
    const Plan plan = loaded_plan(request);
    const Findings findings = run(plan, rehearsed(plan), [&](Situations& situations, ChildProcess& child) {
      lines.start();
      situations.all(late_steps_of(plan));
      child.findings.results.push_back(lines.reached());
    });
    Verdict verdict{"coverage", "it broke in a run of 2,000 steps, most of which were left out", findings.problems};
    if (!findings.problems.empty()) return verdict;
    verdict.listing = lines.unreached(findings.results.at(0));
    verdict.remark = fmt::format("{} of {} ran{}", lines.lines() - verdict.listing.size(),
                                 counted(static_cast<int64_t>(lines.lines()), "line"),
                                 verdict.listing.empty() ? "" : "; no rehearsal reached these:");
    return verdict;
  }

 private:
  static Plan loaded_plan(const Request& request) {
    Plan plan = make_plan(request, /*will_run=*/true);
    for (Dataset* data : plan.all()) data->load();
    return plan;
  }

  static Instances rehearsed(const Plan& plan) { return without(plan.hooks, left_out_of_rehearsal(plan.hooks)); }

  static Findings run(const Plan& plan, const Instances& instances,
                      const std::function<void(Situations&, ChildProcess&)>& body) {
    const MakeEngine make_engine = load_engine();
    return run_in_child(instances, plan.settings.rehearsal.number("timeout_s"), [&](ChildProcess& child) {
      Situations situations(plan, instances, make_engine, child);
      body(situations, child);
    });
  }

  // One for each run that `body` makes, in a new process.
  Names fingerprints(const std::function<void(Situations&)>& body) const {
    return run(plan_, rehearsed(plan_),
               [&](Situations& situations, ChildProcess& child) {
                 situations.at_end = [&](Session& session) {
                   child.findings.results.push_back(fingerprint(session.runtime(), session.state().run.loss, name_));
                 };
                 body(situations);
               })
        .results;
  }

  // A hook that reads a clock is not.
  bool is_repeatable() {
    while (unbroken_.size() < 2) {
      const Names one = fingerprints([](Situations& situations) { situations.ordinary(); });
      unbroken_.push_back(one.empty() ? std::to_string(unbroken_.size()) : one[0]);
    }
    return unbroken_[0] == unbroken_[1];
  }

  // A value may be refused, as long as that is before the first step.
  Problems try_edge(const std::string& assignment) const {
    Request request = request_;
    request.sets.push_back(assignment);
    Problems refused;
    Plan plan;
    if (!collect(refused, [&] { plan = loaded_plan(request); })) return {};
    return run(plan, rehearsed(plan),
               [&](Situations& situations, ChildProcess& child) {
                 int64_t steps = 0;
                 situations.at_end = [&](Session& session) { steps = session.state().run.step; };
                 collect(refused, [&] { situations.ordinary(); });
                 if (steps == 0) child.findings.problems.clear();
               })
        .problems;
  }

  std::string name_;
  Request request_;
  Plan plan_;
  Names unbroken_;
};

std::unique_ptr<Coverage> coverage_of(const HookFile& file) {
  if (file.python) return std::make_unique<PythonCoverage>(file.code(), file.path);
  return std::make_unique<LineCoverage>(file.code());
}

// What --plugins would call it.
std::string instance_name(const std::string& hook) {
  if (const std::optional<packs::PackChoice> target = packs::choice_of({hook, {}, Mention::kHook})) return target->hook;
  const HookFile file = find_hook(hook, {});
  return is_hook_path(hook) ? file.manifest.name : hook;
}

}  // namespace

void validate(const std::string& hook, Request request, const std::function<void(const Verdict&)>& report,
              bool with_coverage) {
  watch_for_signals();
  const std::string name = instance_name(hook);
  const ScratchFolder scratch;
  request.config = write_tiny_run(scratch.path());
  request.out = scratch.path() / "out";
  request.plugins.insert(request.plugins.begin(), hook);
  Suite suite(name, request);
  const HookFile& file = suite.instance().file;
  const std::unique_ptr<Coverage> lines = with_coverage ? coverage_of(file) : nullptr;

  report(
      {"manifest", fmt::format("{} {}, ABI {}, links", file.manifest.name, file.manifest.version, file.manifest.abi)});
  for (const Verdict& verdict : judge_linkage(file)) report(verdict);
  std::string why_not = "it acts outside the output folder; --set plugins." + suite.instance().name +
                        ".wiring.rehearse=true runs it anyway";
  if (suite.may_run()) {
    const Verdict life_cycle = suite.life_cycle();
    report(life_cycle);
    why_not = life_cycle.problems.empty() ? "" : "the life cycle must pass first";
  } else {
    report({"life cycle", why_not, {}, {}, false});
  }
  for (const auto& [check, make] : {std::pair{"two instances", &Suite::two_instances},
                                    {"state round trip", &Suite::state},
                                    {"option edges", &Suite::option_edges}}) {
    report(why_not.empty() ? (suite.*make)() : Verdict{check, why_not, {}, {}, false});
  }
  if (lines) report(why_not.empty() ? suite.coverage(*lines) : Verdict{"coverage", why_not, {}, {}, false});
}

}  // namespace core

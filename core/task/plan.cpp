#include "core/task/plan.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "core/config/layers.hpp"
#include "core/config/yaml.hpp"
#include "core/files/digest.hpp"
#include "core/hooks/choose.hpp"
#include "core/hooks/link.hpp"
#include "core/store/run_folder.hpp"

namespace core {
namespace {

// The cores that this process may use, unless a scheduler or the user has said how many.
int available_threads() {
  const char* chosen = std::getenv("OMP_NUM_THREADS");
  const double count = parse_number(chosen != nullptr ? chosen : "").value_or(0);
  if (count >= 1 && count <= 1024) return static_cast<int>(count);
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

void choose_and_link(Plan& plan, const Node& config, const Request& request, Problems& problems) {
  Choice choice = choose_hooks(config["plugins"], request.plugins, request.without, problems);
  Node written = Node::map();
  for (const Instance& instance : choice.instances) written.set(instance.name, instance.written);
  for (const std::string& name : choice.dropped) written.set(name, Node::scalar("off"));
  plan.config = plan.settings.written;
  plan.config.set("plugins", written);
  plan.hooks = std::move(choice.instances);
  // With a file unread, whatever it was to provide would be reported as missing too.
  if (!choice.is_whole) return;
  link(plan.hooks,
       {plan.settings.metrics(), keys_of(plan.settings.knobs), libtorch_version(),
        plan.settings.train.integer("accumulate"), host_outputs()},
       problems);
}

void check_against_format(const Plan& plan, const Dataset& data, const Setting& setting, Problems& problems) {
  const std::string subject = setting.origin.prefix() + "data." + setting.name;
  if (!can_convert(data.shape().channels, plan.format.channels)) {
    problems.push_back({fmt::format("{} has {}, which cannot become the {} of data.channels", subject,
                                    counted(data.shape().channels, "channel"), plan.format.channels),
                        fmt::format("set data.channels to {}, or use other data", data.shape().channels)});
  }
  const std::string why = data.why_unlabelled();
  if (!why.empty() && plan.settings.data.has("test") && (plan.settings.knn || plan.settings.linear)) {
    problems.push_back({fmt::format("{} has no labels, which evaluation needs: {}", subject, why),
                        "put the labels there, or write eval: off"});
  }
}

void check_normalisation(const Plan& plan, Problems& problems) {
  for (const View& view : plan.settings.views) {
    for (const Component& operation : view) {
      for (const char* key : {"mean", "std"}) {
        const auto count = operation.name == "normalize" ? std::ssize(operation.options[key].items) : 1;
        if (count == 1 || count == plan.format.channels) continue;
        problems.push_back({fmt::format("{}method.views.normalize.{} has {}, expected 1 or one for each of the {}",
                                        operation.origin.prefix(), key, counted(count, "value"),
                                        counted(plan.format.channels, "channel")),
                            "correct the list, or data.channels"});
      }
    }
  }
}

void lay_out_steps(Plan& plan, Problems& problems) {
  const Options& train = plan.settings.train;
  Schedule& schedule = plan.schedule = {plan.train->size(), train.integer("batch_size"), train.integer("accumulate")};
  schedule.steps_per_epoch = schedule.images / schedule.batch_size;
  schedule.steps = schedule.steps_per_epoch * train.integer("epochs");
  schedule.steps = std::min(schedule.steps, train.integer_if_given("max_steps").value_or(schedule.steps));
  const Origin& origin =
      train["batch_size"].origin.source ? train["batch_size"].origin : plan.settings.data["train"].origin;
  if (schedule.steps == 0) {
    problems.push_back({fmt::format("{}train.batch_size is {}, and data.train has only {}", origin.prefix(),
                                    schedule.batch_size, counted(schedule.images, "image")),
                        fmt::format("set train.batch_size to at most {}, or use more data", schedule.images)});
  }
  constexpr double kGiB = 1 << 30;
  const double batch = static_cast<double>(schedule.batch_size) * static_cast<double>(plan.format.floats()) *
                       sizeof(float) * static_cast<double>(plan.settings.views.size());
  const double memory = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  if (2 * batch > memory) {
    problems.push_back({fmt::format("{}the two batches in flight need {:.1f} GiB, and this machine has {:.1f}",
                                    origin.prefix(), 2 * batch / kGiB, memory / kGiB),
                        "lower train.batch_size or data.image_size"});
  }
}

void open_data(Plan& plan, Problems& problems) {
  const Options& data = plan.settings.data;
  if (data.has("train")) collect(problems, [&] { plan.train = open_dataset(data["train"]); });
  if (data.has("test")) collect(problems, [&] { plan.test = open_dataset(data["test"]); });
  if (!plan.train) return;
  const ImageShape shape = plan.train->shape();
  plan.format = {data.integer_if_given("image_size").value_or(std::min(shape.height, shape.width)),
                 data.integer_if_given("channels").value_or(shape.channels)};
  check_against_format(plan, *plan.train, data["train"], problems);
  if (plan.test) check_against_format(plan, *plan.test, data["test"], problems);
  check_normalisation(plan, problems);
  lay_out_steps(plan, problems);
}

void take_digests(Instances& hooks) {
  std::map<fs::path, std::string> digests;
  for (Instance& instance : hooks) {
    std::string& digest = digests[instance.file.path];
    if (digest.empty()) digest = digest_of({MappedFile(instance.file.path).bytes()});
    instance.file.digest = digest;
  }
}

}  // namespace

Names Plan::outputs() const {
  Names names = host_outputs();
  for (const Instance& instance : hooks) std::ranges::copy(instance.manifest().outputs, std::back_inserter(names));
  return names;
}

Plan make_plan(const Request& request) {
  Problems problems;
  Node config;
  if (!collect(problems, [&] { config = load_config(request.config, problems); })) throw Refusal(problems);
  for (const std::string& assignment : request.sets) apply_set(config, assignment, problems);

  Plan plan;
  plan.settings = read_settings(config, problems);
  collect(problems, [&] { choose_and_link(plan, config, request, problems); });
  open_data(plan, problems);
  plan.out = resolve_path(request.out.empty() ? "runs" / request.config.stem() : request.out, {});
  collect(problems, [&] { check_available(plan.out); });
  refuse_if_any(problems);

  plan.config_text = to_yaml(plan.config);
  plan.threads = static_cast<int>(plan.settings.train.integer_if_given("threads").value_or(available_threads()));
  plan.workers = plan.settings.data.integer_if_given("workers").value_or(std::clamp(plan.threads / 4, 1, 16));
  take_digests(plan.hooks);
  return plan;
}

std::string libtorch_version() { return SSLRUN_LIBTORCH_VERSION; }

}  // namespace core

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "core/data/doubts.hpp"
#include "core/startup/plan_steps.hpp"

namespace core {
namespace {

bool evaluates(const Settings& settings) { return settings.data.has("test") && (settings.knn || settings.linear); }

void check_images(const Plan& plan, const Dataset& data, Problems& problems) {
  check_channels(data, plan.format.channels, problems);
  if (!skips_bad_images(plan.settings)) problems.insert(problems.end(), data.flaws().begin(), data.flaws().end());
  if (evaluates(plan.settings) && !data.why_unlabelled().empty())
    problems.push_back(data.unlabelled_problem("put the labels there, or write eval: off"));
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
                        fmt::format("set train.batch_size to at most {}, or use more data", schedule.images),
                        plan.train->contents().doubts});
  }
  constexpr double kGiB = 1 << 30;
  int64_t floats = 0;
  for (const int64_t size : plan.view_sizes) floats += size * size * plan.format.channels;
  const double batch = static_cast<double>(schedule.batch_size) * static_cast<double>(floats) * sizeof(float);
  const double memory = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  if (2 * batch > memory) {
    problems.push_back({fmt::format("{}the two batches in flight need {:.1f} GiB, and this machine has {:.1f}",
                                    origin.prefix(), 2 * batch / kGiB, memory / kGiB),
                        "lower train.batch_size or data.image_size"});
  }
}

}  // namespace

void open_data(Plan& plan, Problems& problems) {
  const Options& data = plan.settings.data;
  if (data.has("train")) collect(problems, [&] { plan.train = open_split(data, "train"); });
  if (data.has("test")) collect(problems, [&] { plan.test = open_split(data, "test"); });
  if (!plan.train) return;
  plan.format = input_format(data, *plan.train);
  for (const View& view : plan.settings.views) plan.view_sizes.push_back(view.size(plan.format.size));
  check_normalization(plan.settings, plan.format.channels, problems);
  check_images(plan, *plan.train, problems);
  if (plan.test && evaluates(plan.settings)) {
    check_images(plan, *plan.test, problems);
    if (plan.train->why_unlabelled().empty()) collect(problems, [&] { plan.test->match_labels_to(*plan.train); });
  }
  const Names doubts =
      doubts_about(*plan.train, evaluates(plan.settings) ? plan.test.get() : nullptr, plan.settings.views, problems);
  plan.warnings.insert(plan.warnings.end(), doubts.begin(), doubts.end());
  lay_out_steps(plan, problems);
}

}  // namespace core

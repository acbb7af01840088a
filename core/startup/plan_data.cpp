#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "core/config/components.hpp"
#include "core/startup/plan_steps.hpp"

namespace core {
namespace {

void check_labels_to_train_on(Plan& plan, Problems& problems) {
  const Dataset& train = *plan.train;
  if (!find_spec(methods(), plan.settings.method.name)->needs_labels) return;
  const Labels& labels = train.contents().labels;
  if (labels.classes.size() < 2) {
    problems.push_back({fmt::format("{} has {}, and method {} needs at least two", train.subject(),
                                    labels.classes.empty() ? "no classes: " + labels.why_missing : "one class",
                                    plan.settings.method.name),
                        labels.fix.empty() ? "name labelled images, or use another method" : labels.fix});
  } else if (!labels.why_missing.empty()) {
    plan.warnings.push_back(fmt::format("{}: {} learns nothing from the images without a label: {}", train.subject(),
                                        plan.settings.method.name, labels.why_missing));
  }
}

// A rank that waits for a service, or for its last stalled request, must not be taken for one that hangs.
void check_streaming(const Plan& plan, Problems& problems) {
  constexpr double kSecondsToGiveUp = 60;
  if (const std::optional<Problem>& problem = plan.train->contents().stream.cannot_train)
    problems.push_back({plan.train->subject() + ": " + problem->text, problem->fix});
  const double timeout = plan.settings.train.number("timeout_s");
  for (const Dataset* data : plan.all()) {
    const std::optional<double> retry = data->contents().stream.retry_seconds;
    if (plan.rank_info.size == 1 || !retry || *retry + kSecondsToGiveUp <= timeout) continue;
    problems.push_back({fmt::format("{} may keep a rank waiting for the {} s of data.retry_s, expected {} s less than "
                                    "the {} of train.timeout_s",
                                    data->subject(), *retry, kSecondsToGiveUp, timeout),
                        "raise train.timeout_s, or lower data.retry_s"});
    return;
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

void open_data(Plan& plan, const Request& request, Problems& problems) {
  open_splits_as_earlier(plan, request, problems);
  if (!plan.train) return;
  for (const View& view : plan.settings.views) plan.view_sizes.push_back(view.size(plan.format.size));
  check_normalization(plan.settings, plan.format.channels, problems);
  check_labels_to_train_on(plan, problems);
  check_streaming(plan, problems);
  lay_out_steps(plan, problems);
}

}  // namespace core

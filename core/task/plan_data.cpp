#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "core/task/plan_parts.hpp"

namespace core {
namespace {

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

}  // namespace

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

}  // namespace core

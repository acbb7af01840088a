#include <fmt/format.h>

#include <algorithm>

#include "core/config/components.hpp"
#include "core/model/check.hpp"
#include "core/ranks/slurm.hpp"
#include "core/startup/plan_steps.hpp"

namespace core {
namespace {

bool is_written_only_at_the_end(const Plan& plan, const std::string& metric) {
  if (metric == "linear/top1" || metric.starts_with("few_labels/")) return true;
  if (metric != "knn/top1" || plan.any_hook_needs("host.evaluate")) return false;
  const Options& knn = *plan.settings.eval.knn;
  return knn.integer("every_epochs") >= plan.schedule.epochs() &&
         knn.integer_if_given("every_steps").value_or(INT64_MAX) >= plan.schedule.steps;
}

void doubt_monitors(Plan& plan) {
  for (const Instance& hook : plan.hooks) {
    if (!hook.manifest().needs("host.stop") && hook.named_by(Role::kKnob).empty()) continue;
    for (const std::string& metric : hook.named_by(Role::kReads)) {
      if (!is_written_only_at_the_end(plan, metric)) continue;
      plan.warnings.push_back(fmt::format(
          "hook '{}' watches {}, which is written only after the last step, so it cannot act on it; {}", hook.name,
          metric, metric == "knn/top1" ? "lower eval.knn.every_epochs, or train longer" : "watch knn/top1 or loss"));
    }
  }
}

void doubt_neighbours(Plan& plan) {
  const std::optional<Options>& knn = plan.settings.eval.knn;
  if (!knn || knn->integer("k") < plan.eval_train->size()) return;
  plan.warnings.push_back(fmt::format("eval.knn.k is {}, and data.{} has only {}, so all of them vote; lower it",
                                      knn->integer("k"), plan.settings.data.has("eval_train") ? "eval_train" : "train",
                                      counted(plan.eval_train->size(), "image")));
}

void doubt_missing_files(Plan& plan) {
  for (const Dataset* data : {plan.train.get(), plan.test.get()}) {
    if (data == nullptr || data->contents().suspects.empty() || !skips_bad_images(plan.settings)) continue;
    plan.warnings.push_back(
        fmt::format("{}: {} of its {} are missing or empty, and will be skipped; ssl-run data scan names them",
                    data->subject(), data->contents().suspects.size(), counted(data->size(), "image")));
  }
}

// A query and its key are normalised with the same few images, which gives the key away.
void doubt_own_batch_norm(Plan& plan) {
  const Settings& settings = plan.settings;
  if (plan.syncs_batch_norm() || settings.method.name != "moco") return;
  if (find_spec(trunks(), settings.trunk.name)->is_vit() && !settings.method.options.flag("batch_norm")) return;
  plan.warnings.emplace_back(
      "train.sync_batch_norm is false, and moco does not shuffle its keys among the ranks, so the model may match them "
      "by BatchNorm's statistics; set it to true");
}

}  // namespace

void note_doubts(Plan& plan) {
  doubt_monitors(plan);
  doubt_neighbours(plan);
  doubt_missing_files(plan);
  doubt_own_batch_norm(plan);
  std::ranges::move(doubts_about_slurm(plan.rank_info.local_size, plan.settings.train.text("device") != "cpu"),
                    std::back_inserter(plan.warnings));
  std::ranges::move(doubts_about_weights(plan.settings, plan.format.channels, plan.format.size),
                    std::back_inserter(plan.warnings));
}

}  // namespace core

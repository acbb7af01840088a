#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/hooks/link/link.hpp"
#include "core/packs/provenance.hpp"
#include "core/rehearsal/rehearsal.hpp"
#include "core/startup/bucket_start.hpp"
#include "core/startup/gpu_step.hpp"
#include "tools/cli/commands.hpp"

namespace cli {
namespace {

using core::Json;
using core::listed;
using core::Names;

std::map<std::string, std::string> links_of(const core::Instance& instance) {
  std::map<std::string, std::string> links;
  for (size_t i = 0; i < instance.providers.size(); ++i)
    links[instance.manifest().requirements[i].name] = instance.providers[i];
  return links;
}

Json plan_as_json(const core::Plan& plan, const core::StartPoint& start) {
  const auto unrehearsed = core::left_out_of_rehearsal(plan.hooks);
  const core::GpuStep step = core::gpu_step_of(plan);
  Json hooks = Json::array();
  for (const core::Instance& instance : plan.hooks) {
    Json& hook = hooks.emplace_back(Json{{"instance", instance.name}});
    hook.update(core::packs::provenance_of(instance.file));
    hook["events"] = instance.manifest().event_names();
    hook["links"] = links_of(instance);
    hook["rehearsed"] = !unrehearsed.contains(instance.name);
  }
  return {{"ok", true},
          {"problems", Json::array()},
          {"out", plan.out.string()},
          {"start", start.is_done                               ? "done"
                    : start.checkpoint || start.awaits_download ? "resume"
                                                                : "fresh"},
          {"checkpoint", start.checkpoint ? Json(start.checkpoint->folder.string()) : Json()},
          {"notes", start.notes},
          {"warnings", plan.warnings},
          {"images", plan.schedule.images},
          {"batch_size", plan.schedule.batch_size},
          {"ranks", plan.rank_info.size},
          {"steps", plan.schedule.steps},
          {"epochs", plan.schedule.epochs()},
          {"gpu_step",
           {{"graphs", step.why_no_graphs.empty()},
            {"before_backward", step.before_backward},
            {"before_update", step.before_update}}},
          {"metrics", core::all_metrics(plan.hooks, plan.settings.metrics())},
          {"knobs", plan.settings.knobs},
          {"hooks", hooks},
          {"config", plan.config_text}};
}

void print_plan(const core::Plan& plan, const core::StartPoint& start) {
  const core::Settings& settings = plan.settings;
  const auto row = [](std::string_view name, const std::string& text) { print(fmt::format("{:<10}{}", name, text)); };
  row("data", fmt::format("{} as {}x{}x{}{}", core::counted(plan.schedule.images, "image"), plan.format.channels,
                          plan.format.size, plan.format.size,
                          plan.test ? fmt::format(", and {} to test on", plan.test->size()) : ""));
  for (const core::Dataset* data : {plan.train.get(), plan.test.get()}) {
    if (data != nullptr && !data->passed_over().empty()) row("", data->subject() + ": " + data->passed_over());
    if (data != nullptr && data->contents().stream.is_streamed())
      row("", data->subject() + ": " + data->contents().stream.summary);
  }
  row("views", fmt::format("{} pixels", fmt::join(plan.view_sizes, ", ")));
  row("model", fmt::format("{} with {} and {}", settings.trunk.name, settings.method.name, settings.optimizer.name));
  row("length", fmt::format("{} of {} in {}", core::counted(plan.schedule.steps, "step"), plan.schedule.batch_size,
                            core::counted(plan.schedule.epochs(), "epoch")));
  if (plan.rank_info.size > 1)
    row("ranks", fmt::format("{}, to {}", plan.rank_info.size, settings.train.text("parallel")));
  if (settings.train.text("device") != "cpu") {
    const core::GpuStep step = core::gpu_step_of(plan);
    row("on a GPU", step.why_no_graphs.empty() ? "the forward and the backward pass are a CUDA graph each"
                                               : "no CUDA graphs: " + step.why_no_graphs);
    if (!step.before_backward.empty())
      row("", "it waits before the backward pass, for " + listed(step.before_backward));
    if (!step.before_update.empty()) row("", "it waits before the update, for " + listed(step.before_update));
  }
  row("metrics", listed(core::all_metrics(plan.hooks, settings.metrics())));
  row("knobs", listed(core::keys_of(settings.knobs)));
  row("output", core::shown(plan.out) + (start.is_done      ? ", where this run has already ended"
                                         : start.checkpoint ? ", going on from " + core::shown(start.checkpoint->folder)
                                                            : ""));
  for (const std::string& note : start.notes) row("", note);
  if (!start.to_set_aside.empty()) row("", "to be set aside: " + listed(start.to_set_aside));
  print("hooks, in the order in which they run:");
  const auto unrehearsed = core::left_out_of_rehearsal(plan.hooks);
  for (const core::Instance& instance : plan.hooks) {
    print(fmt::format("  {:<16} {}", instance.name, listed(instance.manifest().event_names())));
    const auto detail = [](const std::string& text) { print(fmt::format("  {:<16} {}", "", text)); };
    if (!instance.file.is_stock) detail("from " + core::packs::source_of(instance.file));
    if (plan.rank_info.size > 1 && instance.manifest().ranks() == core::Ranks::kFirst)
      detail("on the first rank alone");
    for (const auto& [method, provider] : links_of(instance)) {
      if (provider != "host")
        detail(fmt::format("calls {} of {}", method, provider.empty() ? "nobody; it is optional" : provider));
    }
    if (unrehearsed.contains(instance.name)) detail("not rehearsed: " + unrehearsed.at(instance.name));
  }
  for (const std::string& warning : plan.warnings) print("warning: " + core::printable(warning));
  print("no problems");
}

}  // namespace

int check(const Arguments& arguments) {
  try {
    const auto [plan, start] = core::plan_with_buckets(arguments.request, /*will_run=*/false);
    if (arguments.has("json")) print_json(plan_as_json(plan, start));
    if (!arguments.has("json")) print_plan(plan, start);
    return kDone;
  } catch (const core::Refusal& refusal) {
    if (arguments.has("json")) print_json(with_verdict({}, refusal.problems()));
    throw;
  }
}

}  // namespace cli

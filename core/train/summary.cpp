#include "core/train/summary.hpp"

#include <algorithm>

#include "core/packs/provenance.hpp"
#include "core/train/score_changes.hpp"

namespace core {

double images_per_second(const RunState& state) {
  return static_cast<double>(state.position.step * state.run.batch_size) / state.position.seconds;
}

Names existing_results(const RunState& state) {
  Names paths;
  for (const std::string& result : state.position.results) {
    const fs::path path = (state.run.out_dir / fs::path(result)).lexically_normal();
    if (std::error_code absent; fs::exists(path, absent)) paths.push_back(path);
  }
  return paths;
}

std::string summary_text(const Plan& plan, const RunState& state, const Engine& engine, const Runtime& runtime,
                         const Outcome* outcome, const Names& unrehearsed, const Names& warnings) {
  Json metrics = Json::object();
  for (const Metric& metric : runtime.scalars.metrics) {
    if (metric.step > 0) metrics[metric.name] = metric.value;
  }
  Json history = Json::array();
  for (const EpochRecord& epoch : state.position.history) {
    Json& entry = history.emplace_back(Json{{"epoch", epoch.epoch}, {"step", epoch.step}});
    for (const auto& [name, value] : epoch.metrics) entry[name] = value;
  }
  Json hooks = Json::object();
  for (const Dispatcher::Hook& hook : runtime.dispatcher().hooks()) {
    const Instance& instance = *hook.instance;
    Json& entry = hooks[instance.name] = packs::provenance_of(instance.file);
    entry["rehearsed"] = std::ranges::count(unrehearsed, instance.name) == 0;
    entry["seconds"] = hook.seconds();
    entry["failures"] = hook.failures;
  }
  Json seconds = Json::object();
  for (size_t i = 0; i < kPhaseNames.size(); ++i) seconds[kPhaseNames.at(i)] = state.timings.seconds.at(i);
  const DeviceUse device = engine.device_use();
  return to_text({{"status", outcome != nullptr ? name_of(outcome->status) : "running"},
                  {"reason", outcome != nullptr ? outcome->reason : ""},
                  {"warnings", warnings},
                  {"id", state.run.id},
                  {"attempt", state.run.attempt},
                  {"steps", state.position.step},
                  {"updates", state.position.updates},
                  {"images_per_s", images_per_second(state)},
                  {"precision", engine.precision()},
                  {"threads", plan.threads},
                  {"ranks", state.run.ranks},
                  {"parallel", plan.settings.train.text("parallel")},
                  {"device", engine.device() != nullptr ? "cuda" : "cpu"},
                  {"graphs", device.replayed_passes},
                  {"peak_memory", device.peak_allocated},
                  {"peak_reserved_memory", device.peak_reserved},
                  {"metrics", metrics},
                  {"changes", changes_as_json(state.position.changes)},
                  {"history", history},
                  {"seconds", seconds},
                  {"results", existing_results(state)},
                  {"hooks", hooks}});
}

}  // namespace core

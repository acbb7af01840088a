#include "core/task/summary.hpp"

#include <algorithm>

#include "core/packs/provenance.hpp"

namespace core {

double images_per_second(const Session& session) {
  return static_cast<double>(session.position.step * session.run.batch_size) / session.position.seconds;
}

void write_summary(const Session& session, const Outcome& outcome, const Names& unrehearsed) {
  Json metrics = Json::object();
  for (const Metric& metric : session.runtime.board.metrics) {
    if (metric.step > 0) metrics[metric.name] = metric.value;
  }
  Json history = Json::array();
  for (const EpochRecord& epoch : session.position.history) {
    Json& entry = history.emplace_back(Json{{"epoch", epoch.epoch}, {"step", epoch.step}});
    for (const auto& [name, value] : epoch.metrics) entry[name] = value;
  }
  Json hooks = Json::object();
  for (const Dispatcher::Hook& hook : session.runtime.dispatcher().hooks()) {
    const Instance& instance = *hook.instance;
    Json& entry = hooks[instance.name] = packs::provenance_of(instance.file);
    entry["rehearsed"] = std::ranges::count(unrehearsed, instance.name) == 0;
    entry["seconds"] = hook.seconds();
    entry["failures"] = hook.failures;
  }
  Json seconds = Json::object();
  for (size_t i = 0; i < kPhaseNames.size(); ++i) seconds[kPhaseNames.at(i)] = session.timings.seconds.at(i);
  write_file(session.stage.out / "summary.json",
             {to_text({{"status", name_of(outcome.status)},
                       {"reason", outcome.reason},
                       {"id", session.stage.run_id},
                       {"attempt", session.stage.attempt},
                       {"steps", session.position.step},
                       {"updates", session.position.updates},
                       {"images_per_s", images_per_second(session)},
                       {"precision", session.engine->precision()},
                       {"threads", session.plan.threads},
                       {"ranks", session.team.size},
                       {"parallel", session.plan.settings.train.text("parallel")},
                       {"device", session.engine->device() != nullptr ? "cuda" : "cpu"},
                       {"metrics", metrics},
                       {"history", history},
                       {"seconds", seconds},
                       {"hooks", hooks}})});
}

}  // namespace core

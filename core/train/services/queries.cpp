// host.hooks, host.timings and host.sample_name.
#include <fmt/format.h>

#include "core/train/services/host.hpp"

namespace core {

void offer_queries(const Host& host) {
  Runtime& runtime = host.runtime;
  Arena& arena = runtime.dispatcher().arena();
  runtime.offer("hooks", [&arena, &instances = host.plan.hooks](Arguments) {
    std::vector<sslrun_value> hooks;
    for (const Instance& each : instances) {
      hooks.push_back(arena.list({arena.text(each.name), arena.text(each.manifest().name),
                                  arena.text(each.manifest().version), arena.text(each.file.digest)}));
    }
    return arena.list(hooks);
  });
  runtime.offer("timings", [&arena, &timings = host.state.timings, &dispatcher = runtime.dispatcher()](Arguments) {
    std::vector<sslrun_value> pairs;
    const auto add = [&](std::string_view name, double seconds) {
      pairs.push_back(arena.list({arena.text(name), f64_value(seconds)}));
    };
    for (size_t i = 0; i < kPhaseNames.size(); ++i) add(kPhaseNames.at(i), timings.seconds.at(i));
    for (const Dispatcher::Hook& hook : dispatcher.hooks()) add("hook/" + hook.instance->name, hook.seconds());
    return arena.list(pairs);
  });
  runtime.offer("sample_name", [&arena, &data = *host.plan.train](Arguments arguments) {
    const int64_t index = arguments[0].as.i64;
    if (index < 0 || index >= data.size())
      throw std::runtime_error(fmt::format("the index is {}, expected one from 0 to {}", index, data.size() - 1));
    return arena.text(data.name(index));
  });
}

}  // namespace core

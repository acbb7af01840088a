// host.freeze, host.freeze_modules and host.eval_mode.
#include <fmt/format.h>

#include "core/train/services/host.hpp"

namespace core {

void offer_freeze(const Host& host) {
  Runtime& runtime = host.runtime;
  runtime.offer_action("freeze", [&runtime, &world = host.world, &groups = host.groups](Arguments arguments) {
    const Selection& selection = runtime.dispatcher().selection_of(arguments[0]);
    const bool frozen = arguments[1].as.boolean;
    for (const size_t id : selection.ids) {
      const std::string& name = runtime.tensors.name(id);
      if (!name.starts_with("parameters."))
        throw std::runtime_error("the selection holds " + name + ", expected only parameters");
    }
    selection.require_mutable();
    world.all_gather(runtime.call_of(frozen ? "host.freeze" : "host.freeze, to thaw,"), "");
    groups.set_frozen(selection, frozen);
  });
  for (const auto& [name, way] :
       {std::pair{"freeze_modules", ModuleHolds::kFrozen}, {"eval_mode", ModuleHolds::kEvalMode}}) {
    runtime.offer_action(name, [&runtime, &world = host.world, &holds = host.holds, name, way](Arguments arguments) {
      const std::string pattern = arguments[1].as.str;
      const bool is_held = arguments[2].as.boolean;
      holds.set(way, runtime.dispatcher().modules_of(arguments[0]), pattern, is_held);
      world.all_gather(runtime.call_of(fmt::format("host.{}({}, {})", name, in_quotes(pattern), is_held)), "");
    });
  }
}

}  // namespace core

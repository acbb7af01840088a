// host.freeze.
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
}

}  // namespace core

// host.remember and host.rewind.
#include "core/train/services/host.hpp"

namespace core {

void offer_rewinding(const Host& host) {
  Runtime& runtime = host.runtime;
  runtime.offer("remember", [&rewinder = host.rewinder](Arguments) { return bool_value(rewinder.remember()); });
  runtime.offer_action(
      "rewind", [&runtime, &world = host.world, &votes = host.votes, &run = host.state.run](Arguments arguments) {
        world.all_gather(runtime.call_of("host.rewind"), "");
        run.rewinding |= votes.cast_for_caller(Vote::kRewind, arguments[0].as.str);
      });
}

}  // namespace core

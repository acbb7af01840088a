// host.add_loss.
#include "core/hooks/runtime/loss_term.hpp"
#include "core/train/services/host.hpp"

namespace core {

void offer_add_loss(const Host& host) {
  Runtime& runtime = host.runtime;
  runtime.offer_action("add_loss", [&runtime, &callbacks = host.callbacks, &engine = host.engine](Arguments arguments) {
    const LossTerm term = read_loss_term(runtime, callbacks.is_in(Event::on_loss), arguments);
    runtime.note_collective_call("host.add_loss");
    engine.add_loss(term.id, term.value, term.gradient);
  });
}

}  // namespace core

// host.save, host.keep_checkpoints, host.expect_checkpoints, host.hold_checkpoint and host.save_tensors.
#include <fmt/format.h>

#include "core/train/services/host.hpp"

namespace core {

void offer_saving(const Host& host) {
  Runtime& runtime = host.runtime;
  Votes& votes = host.votes;
  CheckpointStore& store = host.store;
  CheckpointWriter& writer = host.writer;
  runtime.offer("save", [&, &callbacks = host.callbacks, &run = host.state.run](Arguments arguments) {
    Arena& arena = runtime.dispatcher().arena();
    if (!callbacks.is_in(Event::on_safe_point)) return arena.text(writer.write_snapshot(arguments[0].as.str).string());
    votes.ask_to_save();
    return arena.text(store.path_for(run.step).string());
  });
  runtime.offer_action("keep_checkpoints", [&](Arguments arguments) {
    if (arguments[0].as.i64 < 0) throw std::runtime_error("the count is negative");
    store.keep = arguments[0].as.i64;
  });
  runtime.offer_action("expect_checkpoints", [&](Arguments arguments) {
    if (arguments[0].as.i64 < 0) throw std::runtime_error("the count is negative");
    store.expected = std::max(store.expected, arguments[0].as.i64);
  });
  runtime.offer_action("hold_checkpoint", [&](Arguments arguments) {
    const std::string label = arguments[0].as.str;
    if (!is_name(label, "-") || label == "last" || label.starts_with("step-")) {
      throw std::runtime_error(fmt::format(
          "the label is {}, expected letters, digits, _ and -, and neither last nor step-...", in_quotes(label)));
    }
    if (votes.wants_save()) {
      votes.add_label(label);
    } else {
      store.hold(label);
    }
  });
  runtime.offer_action("save_tensors", [&](Arguments arguments) {
    writer.write_tensors(runtime.dispatcher().selection_of(arguments[0]).ids, arguments[1].as.str);
  });
}

}  // namespace core

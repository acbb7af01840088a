// host.skip, host.stop, host.interrupt, host.fail and host.evaluate.
#include "core/train/services/host.hpp"

namespace core {

void offer_voting(const Host& host) {
  Runtime& runtime = host.runtime;
  Votes& votes = host.votes;
  RankLog& log = host.log;
  runtime.offer_action("skip", [&](Arguments arguments) { votes.cast_for_caller(Vote::kSkip, arguments[0].as.str); });
  runtime.offer_action("stop", [&](Arguments arguments) { votes.cast_for_caller(Vote::kStop, arguments[0].as.str); });
  runtime.offer_action("interrupt",
                       [&](Arguments arguments) { votes.cast_for_caller(Vote::kInterrupt, arguments[0].as.str); });
  runtime.offer_action(
      "evaluate", [&](Arguments arguments) { votes.cast(Vote::kEvaluate, runtime.from_caller(arguments[0].as.str)); });
  runtime.offer_action("fail", [&](Arguments arguments) {
    if (votes.cast_for_caller(Vote::kFail, arguments[0].as.str)) return;
    log.warn("a hook voted to fail though the loss was finite, and may fail the real run too: " +
             runtime.from_caller(arguments[0].as.str));
  });
}

}  // namespace core

// host.log and host.warn.
#include "core/train/services/host.hpp"

namespace core {

void offer_logging(const Host& host) {
  Runtime& runtime = host.runtime;
  RankLog& log = host.log;
  runtime.offer_action("log", [&](Arguments arguments) { log.say(runtime.from_caller(arguments[0].as.str)); });
  runtime.offer_action("warn",
                       [&](Arguments arguments) { log.say("warning: " + runtime.from_caller(arguments[0].as.str)); });
}

}  // namespace core

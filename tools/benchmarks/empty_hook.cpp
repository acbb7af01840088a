#include <sslrun/hook.hpp>

namespace {

struct Empty {
  void on_step(const sslrun::Run& /*run*/) {}
};

}  // namespace

SSLRUN_HOOK(Empty, "empty", "1.0.0", "Does nothing, to be timed.", SSLRUN_ON(on_step))

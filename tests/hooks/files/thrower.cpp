// Throws only when an update is skipped.
#include <sslrun/hook.hpp>

namespace {

struct Thrower {
  std::vector<int> skips;

  void on_skip(const sslrun::Run& run) { ++skips.at(static_cast<size_t>(run.step)); }
};

}  // namespace

SSLRUN_HOOK(Thrower, "thrower", "1.0.0", "Counts skips, wrongly.", SSLRUN_ON(on_skip))

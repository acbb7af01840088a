// Where the host's own time goes.
#pragma once

#include <array>
#include <chrono>
#include <string_view>

namespace core {

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

enum class Phase { kData, kForward, kLoss, kBackward, kUpdate, kEval, kSave };

inline constexpr std::array<std::string_view, 7> kPhaseNames = {"data",   "forward", "loss", "backward",
                                                                "update", "eval",    "save"};

struct Timings {
  std::array<double, kPhaseNames.size()> seconds{};

  template <class Work>
  decltype(auto) measure(Phase phase, const Work& work) {
    struct Span {
      double& total;
      Clock::time_point start = Clock::now();
      ~Span() { total += seconds_since(start); }
    };
    const Span span{seconds.at(static_cast<size_t>(phase))};
    return work();
  }
};

}  // namespace core

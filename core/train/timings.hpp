// Where the host's own time goes.
#pragma once

#include <array>
#include <string_view>

#include "core/base/clock.hpp"

namespace core {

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

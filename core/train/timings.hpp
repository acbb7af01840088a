// Where the time goes: the host's own, but on a GPU the device's from forward to update.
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

  double& operator[](Phase phase) { return seconds.at(static_cast<size_t>(phase)); }

  template <class Work>
  decltype(auto) measure(Phase phase, const Work& work) {
    struct Span {
      double& total;
      Clock::time_point start = Clock::now();
      ~Span() { total += seconds_since(start); }
    };
    const Span span{(*this)[phase]};
    return work();
  }
};

}  // namespace core

// Where a GPU's time goes. The host only queues work, so its own clock would time the launches.
#pragma once

#include <c10/core/Event.h>

#include <deque>

#include "core/model/engine.hpp"

namespace core {

class PhaseTimer {
 public:
  explicit PhaseTimer(c10::Device device) : device_(device) {}

  // Adds the time that the device takes over what `work` queues. On the CPU it only calls it.
  void measure(double DeviceSeconds::* phase, const std::function<void()>& work);

  // Of the work that has ended.
  const DeviceSeconds& seconds();

 private:
  struct Measured {
    double DeviceSeconds::* phase;
    c10::Event start;
    c10::Event end;
  };

  c10::Event now();

  c10::Device device_;
  DeviceSeconds seconds_;
  std::deque<Measured> running_;
  std::vector<c10::Event> spare_;
};

}  // namespace core

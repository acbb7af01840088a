#include "core/engine/cuda/phase_timer.hpp"

#include <c10/core/impl/VirtualGuardImpl.h>

namespace core {

c10::Event PhaseTimer::now() {
  if (spare_.empty()) spare_.emplace_back(device_.type(), c10::EventFlag::BACKEND_DEFAULT);
  c10::Event event = std::move(spare_.back());
  spare_.pop_back();
  event.record(c10::impl::VirtualGuardImpl(device_.type()).getStream(device_));
  return event;
}

void PhaseTimer::measure(double DeviceSeconds::* phase, const std::function<void()>& work) {
  if (device_.is_cpu()) return work();
  c10::Event start = now();
  work();
  running_.push_back({phase, std::move(start), now()});
}

const DeviceSeconds& PhaseTimer::seconds() {
  for (; !running_.empty() && running_.front().end.query(); running_.pop_front()) {
    auto& [phase, start, end] = running_.front();
    seconds_.*phase += start.elapsedTime(end) / 1000;
    spare_.push_back(std::move(start));
    spare_.push_back(std::move(end));
  }
  return seconds_;
}

}  // namespace core

#include "core/rehearsal/late_steps.hpp"

#include <fmt/format.h>

#include "core/config/components.hpp"

namespace core {
namespace {

// Together they take about as long as one step of an ordinary batch.
constexpr size_t kMostLateSteps = 24;

int64_t largest_power(int64_t base, int64_t limit) {
  int64_t power = 1;
  while (power <= limit / base) power *= base;
  return power;
}

}  // namespace

std::set<int64_t> late_steps_of(const Plan& plan) {
  const Schedule& schedule = plan.schedule;
  std::set<int64_t> steps = {1};
  const auto add = [&](int64_t step) {
    if (step >= 1 && step <= schedule.steps && steps.size() < kMostLateSteps) steps.insert(step);
  };
  const auto add_epoch = [&](int64_t epoch) {
    if (epoch < 2 || epoch > schedule.epochs()) return;
    add(((epoch - 1) * schedule.steps_per_epoch) + 1);
    add(epoch * schedule.steps_per_epoch);
  };
  add(schedule.steps);
  add_epoch(schedule.epochs());
  add(largest_power(10, schedule.steps));
  add(largest_power(2, schedule.steps));
  add_epoch(largest_power(10, schedule.epochs()));
  for (const Instance& hook : plan.hooks) {
    for (const Key& key : hook.manifest().keys()) {
      const bool names_epochs = key.name.find("epoch") != std::string::npos;
      // A stock hook's other numbers, such as how many checkpoints it keeps, are known to be no steps.
      if (key.type != Type::kInt || (hook.file.is_stock && !names_epochs && key.name.find("step") == std::string::npos))
        continue;
      for (const Scalar& item : hook.options[key.name].items) {
        const int64_t* number = std::get_if<int64_t>(&item);
        if (number == nullptr || *number < 2 || *number > schedule.steps) continue;
        for (const int64_t each : {*number, *number + 1}) names_epochs ? add_epoch(each) : add(each);
      }
    }
  }
  return steps;
}

Problems knobs_out_of_range(const Settings& settings, const Scalars& scalars, int64_t step) {
  Problems problems;
  const std::array<const ComponentSpec*, 2> specs = {find_spec(methods(), settings.method.name),
                                                     find_spec(optimizers(), settings.optimizer.name)};
  for (const ComponentSpec* spec : specs) {
    for (const Key& key : spec->keys) {
      if (!key.is_knob) continue;
      const Knob& knob = scalars.knobs.at(key.name);
      if (knob.value() >= key.min && knob.value() <= key.max) continue;
      const bool is_low = knob.value() < key.min;
      problems.push_back({fmt::format("at step {}, {} takes the knob {} to {}, expected {}", step,
                                      listed(keys_of(knob.factors)), key.name, knob.value(), key.expectation()),
                          fmt::format("keep its factor {} {:g}", is_low ? "above" : "below",
                                      (is_low ? key.min : key.max) / knob.base)});
    }
  }
  return problems;
}

Problems images_too_large(const Scalars& scalars, int64_t step) {
  const Knob& knob = scalars.knobs.at("image_size");
  if (knob.value() < 1.005) return {};
  return {{fmt::format("at step {}, {} takes the knob image_size to {:g}, expected at most 1", step,
                       listed(keys_of(knob.factors)), knob.value()),
           "give data.image_size the largest size, and start with a factor below 1"}};
}

}  // namespace core

// Fires the loop's events at the hooks.
#pragma once

#include "core/hooks/runtime/runtime.hpp"
#include "core/startup/plan.hpp"

namespace core {

class Callbacks {
 public:
  Callbacks(Runtime& runtime, sslrun_run& run, CallSite& call_site, const Schedule& schedule)
      : runtime_(runtime), run_(run), call_site_(call_site), schedule_(schedule) {}

  // Throws HookFailure.
  void fire(Event event, std::string_view detail = "") {
    before_event_(event);
    run_.detail = detail_.assign(detail).c_str();
    runtime_.fire(event);
    run_.detail = "";
  }

  bool is_in(Event event) const { return call_site_.event == static_cast<int32_t>(event); }

  // Sets the step and the epoch that hooks see.
  void move_to(int64_t step) {
    run_.step = step;
    run_.epoch = schedule_.epoch_of(step);
    call_site_.step = step;
  }

  // For the rehearsal, which forces the rare paths from here.
  void before_each_event(std::function<void(Event)> action) { before_event_ = std::move(action); }

 private:
  Runtime& runtime_;
  sslrun_run& run_;
  CallSite& call_site_;
  const Schedule& schedule_;
  std::string detail_;
  std::function<void(Event)> before_event_ = [](Event) {};
};

}  // namespace core

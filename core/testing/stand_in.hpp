// The stand-in host behind sslrun/testing.h: one hook on the trainer's own runtime, with tensors and answers from a
// test.
#pragma once

#include "core/hooks/runtime/runtime.hpp"

namespace core {

// What fails throws a std::exception.
class StandIn {
 public:
  explicit StandIn(const sslrun_hook* table);

  void set_option(const std::string& name, const std::string& text);
  void set_tensor(const std::string& name, const TensorView& values);
  void set_metric(const std::string& name, double value);
  void set_answer(const std::string& method, const sslrun_value& answer);

  void fire(std::string_view event);
  sslrun_value call(std::string_view method, Arguments arguments);
  void restart();

  std::string take_calls() { return std::exchange(calls_, ""); }
  double metric(std::string_view name);
  double factor(const std::string& knob) const;
  std::optional<TensorView> tensor(const std::string& name) const;

  sslrun_run run;

 private:
  const Manifest& manifest() const { return instances_[0].manifest(); }
  Dispatcher::Hook& hook();
  void create();
  void add_missing_parameters();
  void drop_unmatched_patterns();
  Callable transcribe(const HookMethod& method);
  void add_loss(Arguments arguments);
  void store(const std::string& name, const TensorView& values);
  void require_uncreated(std::string_view what) const;

  const sslrun_hook* table_;
  Instances instances_;
  Node options_ = Node::map();
  std::map<std::string, OwnedTensor> stored_;
  Names tensor_names_;  // in the order given
  std::map<std::string, sslrun_value> answers_;
  std::map<std::string, Metric> early_metrics_;
  std::string calls_;
  ScratchFolder folder_;
  CallSite call_site_;
  World world_;
  std::optional<Runtime> runtime_;
};

}  // namespace core

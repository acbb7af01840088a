// A run's hooks, alive: their options turned into values and handles, and the services that need no trainer.
#pragma once

#include "core/hooks/runtime/dispatch.hpp"
#include "core/hooks/runtime/full_tensors.hpp"
#include "core/hooks/runtime/metric_families.hpp"

namespace core {

class Runtime {
 public:
  Runtime(const sslrun_run& run, CallSite& call_site, World& world);

  // Fill in the scalars, the tensors, the modules and the services, and then call `start`.
  Scalars scalars;
  TensorTable tensors;
  Names modules;
  TensorExporter exporter{tensors};
  FullTensors full_tensors;
  int64_t micro_batch_size = 0;              // the images of one micro-batch, on all ranks
  std::map<std::string, Callable> services;  // by the method's name; they serve whatever is linked to "host"

  // Refuses patterns that match nothing, and hooks whose `create` fails. The instances must outlive this object.
  void start(const Instances& instances, const std::vector<const sslrun_hook*>& tables);

  // Serves host.NAME. The second is for a service without a result.
  void offer(const std::string& name, Callable service) { services["host." + name] = std::move(service); }
  void offer_action(const std::string& name, std::function<void(Arguments)> action);

  void fire(Event event);

  // The text, after the name of the hook whose call is under way.
  std::string from_caller(std::string_view text) const;

  // For a service that needs all ranks: the call that is under way, in words that are the same on every rank.
  std::string call_of(std::string_view method) const;

  // For one that needs all ranks and no answer from them. They compare their notes when they next settle votes.
  void note_collective_call(std::string_view method);
  std::set<std::string> take_collective_calls() { return std::exchange(collective_calls_, {}); }

  // Destroys a hook, and creates it again with the same options.
  void recreate(Dispatcher::Hook& hook);

  const std::map<std::string, Selection>& selections() const { return selections_; }
  Dispatcher& dispatcher() { return dispatcher_; }
  const Dispatcher& dispatcher() const { return dispatcher_; }

 private:
  void offer_tensor_services();
  void make_copies(const Instance& instance, Problems& problems);
  void select(const Instance& instance, const OptionSpec& option);
  void add_families(const Instance& instance);
  sslrun_value bind_family(const std::string& name, const Members& members);
  sslrun_value bind_option(const Instance& instance, const OptionSpec& option);
  sslrun_value bind_requirement(const Instance& instance, size_t index);
  sslrun_value bind_selection(const std::string& name, const Selection& selection, bool may_be_on_device);
  sslrun_value plain_value(const Setting& setting, bool is_list);

  const CallSite& call_site_;
  const World& world_;
  std::set<std::string> collective_calls_;
  Arena lasting_;
  std::map<std::string, Selection> selections_;  // by INSTANCE.OPTION
  std::map<std::string, Members> families_;      // likewise
  std::vector<std::vector<sslrun_value>> imports_;
  Dispatcher dispatcher_;  // last, so that hooks are destroyed while all that they were given still stands
};

}  // namespace core

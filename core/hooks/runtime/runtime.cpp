#include "core/hooks/runtime/runtime.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/hooks/manifest/own_parameters.hpp"

namespace core {

Runtime::Runtime(const sslrun_run& run, CallSite& call_site, World& world)
    : full_tensors(tensors, exporter, world), call_site_(call_site), world_(world), dispatcher_(run, call_site) {
  offer_tensor_services();
  services["host.metrics"] = [this](Arguments) {
    Arena& arena = dispatcher_.arena();
    std::vector<sslrun_value> pairs;
    for (const Metric& metric : scalars.metrics) {
      if (metric.step == scalars.step) pairs.push_back(arena.list({arena.text(metric.name), f64_value(metric.value)}));
    }
    return arena.list(pairs);
  };
  services["host.knob_value"] = [this](Arguments arguments) {
    const auto knob = scalars.knobs.find(arguments[0].as.str);
    if (knob != scalars.knobs.end()) return f64_value(knob->second.value());
    throw std::runtime_error(fmt::format("{} is no knob, expected one of: {}", in_quotes(arguments[0].as.str),
                                         listed(keys_of(scalars.knobs))));
  };
}

void Runtime::start(const Instances& instances, const std::vector<const sslrun_hook*>& tables) {
  Problems problems;
  for (size_t i = 0; i < instances.size(); ++i) {
    dispatcher_.add(instances[i], *tables[i]);
    make_copies(instances[i], problems);
  }
  for (const Instance& instance : instances) {
    for (const OptionSpec& option : instance.manifest().options) collect(problems, [&] { select(instance, option); });
  }
  refuse_if_any(problems);
  for (auto& [owner, selection] : selections_) selection.owner = owner;
  for (const Instance& instance : instances) add_families(instance);
  check_members_read(scalars, instances, problems);
  refuse_if_any(problems);
  for (const Instance& instance : instances) {
    std::vector<sslrun_value>& values = imports_.emplace_back();
    for (const Manifest::Import& import : instance.manifest().imports) {
      values.push_back(import.is_option ? bind_option(instance, instance.manifest().options[import.index])
                                        : bind_requirement(instance, import.index));
    }
  }
  for (Dispatcher::Hook& hook : dispatcher_.hooks()) {
    try {
      recreate(hook);
    } catch (const HookFailure& failure) {
      problems.push_back({failure.what(), "mend " + shown(hook.instance->file.path)});
    }
  }
  refuse_if_any(problems);
}

void Runtime::offer_action(const std::string& name, std::function<void(Arguments)> action) {
  offer(name, [action = std::move(action)](Arguments arguments) {
    action(arguments);
    return none_value();
  });
}

std::string Runtime::from_caller(std::string_view text) const {
  return fmt::format("{}: {}", dispatcher_.caller().name, text);
}

void Runtime::fire(Event event) {
  exporter.begin_event(static_cast<int32_t>(event));
  try {
    dispatcher_.fire(event);
  } catch (const HookFailure&) {
    exporter.end_event();
    throw;
  }
  exporter.end_event();
}

std::string Runtime::call_of(std::string_view method) const {
  if (world_.size == 1) return "";
  const auto event = static_cast<size_t>(call_site_.event);
  return fmt::format("{} for hook '{}', in {} of step {}", method, dispatcher_.caller().name,
                     event < kEventNames.size() ? kEventNames.at(event) : "no event", call_site_.step.load());
}

void Runtime::note_collective_call(std::string_view method) {
  if (world_.size > 1) collective_calls_.insert(fmt::format("{} for '{}'", method, dispatcher_.caller().name));
}

void Runtime::recreate(Dispatcher::Hook& hook) {
  dispatcher_.destroy(hook);
  dispatcher_.create(hook, imports_[static_cast<size_t>(hook.index)]);
}

// Before any other selection is bound, so that every hook can select every other's copies.
void Runtime::make_copies(const Instance& instance, Problems& problems) {
  for (const OptionSpec& option : instance.manifest().options) {
    if (option.role != Role::kCopies) continue;
    const std::string owner = instance.name + "." + option.key.name;
    Selection& copies = selections_[owner];
    collect(problems, [&] {
      copies = tensors.select(patterns_in(instance.options.texts(option.key.name)), option.role,
                              instance.subject_of(option));
      for (size_t& id : copies.ids) id = tensors.add_copy(fmt::format("copies.{}.{}", owner, tensors.name(id)), id);
    });
  }
}

void Runtime::select(const Instance& instance, const OptionSpec& option) {
  const std::string owner = instance.name + "." + option.key.name;
  const auto patterns = [&] { return patterns_in(instance.options.texts(option.key.name)); };
  const std::string subject = instance.subject_of(option);
  if (option.role == Role::kTensors || option.role == Role::kMutableTensors)
    selections_[owner] = tensors.select(patterns(), option.role, subject);
  if (option.role == Role::kParameter)
    selections_[owner] = tensors.select({own_parameter_name(instance, option)}, option.role, subject);
  if (option.role == Role::kModules) selections_[owner] = select_modules(modules, patterns(), subject);
}

void Runtime::add_families(const Instance& instance) {
  for (const OptionSpec& option : instance.manifest().options) {
    if (option.role != Role::kWritesEach) continue;
    const auto source = selections_.find(instance.name + "." + option.each);
    families_[instance.name + "." + option.key.name] =
        add_family(scalars, instance, option, source != selections_.end() ? &source->second : nullptr, tensors);
  }
}

sslrun_value Runtime::plain_value(const Setting& setting, bool is_list) {
  std::vector<sslrun_value> items;
  for (const Scalar& item : setting.items) {
    if (const auto* flag = std::get_if<bool>(&item)) items.push_back(bool_value(*flag));
    if (const auto* integer = std::get_if<int64_t>(&item)) items.push_back(i64_value(*integer));
    if (const auto* number = std::get_if<double>(&item)) items.push_back(f64_value(*number));
    if (const auto* text = std::get_if<std::string>(&item)) items.push_back(lasting_.text(*text));
  }
  return is_list ? lasting_.list(items) : items.at(0);
}

sslrun_value Runtime::bind_option(const Instance& instance, const OptionSpec& option) {
  const std::string& key = option.key.name;
  const std::string owner = instance.name + "." + key;
  const auto setter = [&](std::function<void(double)> set) {
    return handle_value(dispatcher_.make_handle({key, {{SSLRUN_F64}}}, [set = std::move(set)](Arguments arguments) {
      set(arguments[0].as.f64);
      return none_value();
    }));
  };
  switch (option.role) {
    case Role::kValue: return plain_value(instance.options[key], option.key.is_list);
    case Role::kReads:
      return handle_value(dispatcher_.make_handle(
          {key, {{}, SSLRUN_LIST}}, [this, metric = scalars.find(instance.options.text(key)),
                                     name = lasting_.text(instance.options.text(key))](Arguments) {
            return dispatcher_.arena().list({f64_value(metric != nullptr ? metric->value : NAN),
                                             i64_value(metric != nullptr ? metric->step : 0), name});
          }));
    case Role::kWrites:
      return setter(
          [this, metric = scalars.find(instance.options.text(key))](double value) { scalars.write(metric, value); });
    case Role::kKnob: {
      double& factor = scalars.knobs.at(instance.options.text(key)).factors[owner] = 1;
      return setter([&factor](double value) {
        if (!std::isfinite(value) || value < 0) {
          throw std::runtime_error(fmt::format("the factor is {}, expected a finite number of at least 0", value));
        }
        factor = value;
      });
    }
    case Role::kWritesEach: return bind_family(key, families_.at(owner));
    default: return bind_selection(key, selections_.at(owner), instance.manifest().reads_cuda);
  }
}

sslrun_value Runtime::bind_family(const std::string& name, const Members& members) {
  return handle_value(
      dispatcher_.make_handle({name, {{SSLRUN_STR, SSLRUN_F64}}}, [this, &members](Arguments arguments) {
        const std::string_view member = arguments[0].as.str;
        const auto found = members.find(member);
        if (found == members.end())
          throw std::runtime_error(
              fmt::format("{} is no member, expected one of: {}", in_quotes(member), listed(keys_of(members), 8)));
        scalars.write(&scalars.metrics[found->second], arguments[1].as.f64);
        return none_value();
      }));
}

sslrun_value Runtime::bind_selection(const std::string& name, const Selection& selection, bool may_be_on_device) {
  const Callable expose = [this, &selection, may_be_on_device](Arguments) {
    if (selection.modules) return dispatcher_.arena().texts(*selection.modules);
    const uint32_t type = selection.is_mutable ? SSLRUN_MUTABLE_TENSOR : SSLRUN_TENSOR;
    std::vector<sslrun_value> items;
    for (const size_t id : selection.ids) {
      if (const sslrun_tensor* tensor = exporter.expose(id, selection.is_mutable, may_be_on_device))
        items.push_back({type, {.tensor = tensor}});
    }
    selection.note_use(!items.empty());
    return dispatcher_.arena().list(items);
  };
  return handle_value(dispatcher_.make_handle({name, {{}, SSLRUN_LIST}}, expose, &selection));
}

sslrun_value Runtime::bind_requirement(const Instance& instance, size_t index) {
  const HookMethod& method = instance.manifest().requirements[index];
  const std::string& provider = instance.providers.at(index);
  if (provider == "host") return handle_value(dispatcher_.make_handle(method, services.at(method.name)));
  for (Dispatcher::Hook& hook : dispatcher_.hooks()) {
    if (hook.instance->name == provider)
      return handle_value(dispatcher_.make_handle(method, dispatcher_.callable_for(hook, method)));
  }
  return handle_value(nullptr);
}

}  // namespace core

#include "core/testing/stand_in.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/hooks/manifest/own_parameters.hpp"
#include "core/hooks/native/table.hpp"
#include "core/hooks/runtime/loss_term.hpp"

namespace core {
namespace {

constexpr size_t kMostFurtherMetrics = 20000;  // with the members of families

[[noreturn]] void unknown(std::string_view kind, std::string_view name, const Names& known) {
  throw std::runtime_error(fmt::format("there is no {} {}, expected one of: {}", kind, in_quotes(name), listed(known)));
}

std::string spelt(const sslrun_value& value);

std::string spelt(Arguments values) {
  std::string text;
  for (const sslrun_value& value : values) text += (text.empty() ? "" : ", ") + spelt(value);
  return text;
}

std::string spelt(const sslrun_value& value) {
  switch (value.type) {
    case SSLRUN_BOOL: return value.as.boolean ? "true" : "false";
    case SSLRUN_I64: return std::to_string(value.as.i64);
    case SSLRUN_F64: return fmt::format("{}", value.as.f64);
    case SSLRUN_STR: return fmt::format("\"{}\"", printable(value.as.str));
    case SSLRUN_BYTES: return fmt::format("<{} bytes>", value.as.bytes.count);
    case SSLRUN_LIST: return "[" + spelt(Arguments(value.as.list.items, value.as.list.count)) + "]";
    case SSLRUN_TENSOR:
    case SSLRUN_MUTABLE_TENSOR: return value.as.tensor->name;
    default: return fmt::format("<{}>", type_name(value.type));
  }
}

// Those that the parameters, buffers and activations lie within.
Names modules_of(const Names& tensors) {
  Names modules;
  for (const std::string& name : tensors) {
    const bool is_activation = name.starts_with("activations.");
    if (!is_activation && !name.starts_with("parameters.") && !name.starts_with("buffers.")) continue;
    const std::string path = name.substr(name.find('.') + 1) + (is_activation ? "." : "");
    for (size_t dot = path.find('.'); dot != std::string::npos; dot = path.find('.', dot + 1)) {
      if (std::ranges::count(modules, path.substr(0, dot)) == 0) modules.push_back(path.substr(0, dot));
    }
  }
  return modules;
}

sslrun_value empty_value(uint32_t type) {
  if (type == SSLRUN_STR) return {type, {.str = ""}};
  if (type >= SSLRUN_HANDLE) throw std::runtime_error("the test has given it no answer");
  return {type, {.bytes = {}}};
}

}  // namespace

StandIn::StandIn(const sslrun_hook* table) : table_(table) {
  run = {.size = sizeof run,
         .rehearsal = false,
         .ending = false,
         .rewinding = false,
         .rank = 0,
         .ranks = 1,
         .attempt = 1,
         .step = 1,
         .steps = 100,
         .updates = 0,
         .epoch = 1,
         .epochs = 10,
         .steps_per_epoch = 10,
         .batch_size = 8,
         .loss = 1,
         .lr = 0.1,
         .images_per_s = 1000,
         .id = "test",
         .out_dir = folder_.path().c_str(),
         .config = "",
         .detail = ""};
  HookFile file{"under test", false, "", {}};
  if (table != nullptr && table->size >= offsetof(sslrun_hook, self_size) && table->manifest.data != nullptr) {
    file.manifest_text.assign(static_cast<const char*>(table->manifest.data), table->manifest.count);
  }
  file.manifest = parse_manifest(file.manifest_text, "the hook under test");
  check_against_manifest(table, file);
  instances_.push_back({file.manifest.name, file, {}});
}

void StandIn::require_uncreated(std::string_view what) const {
  if (runtime_) throw std::runtime_error(fmt::format("{} must be given before the first fire, call or restart", what));
}

void StandIn::set_option(const std::string& name, const std::string& text) {
  require_uncreated("an option");
  const std::vector<Key> keys = manifest().keys();
  const auto key = std::ranges::find(keys, name, &Key::name);
  if (key == keys.end()) unknown("option", name, names_of(keys, &Key::name));
  Node one = Node::map();
  one.set(name, node_from_text(*key, text));
  Problems problems;
  read_section({"", {*key}}, one, problems);
  refuse_if_any(problems);
  overlay(options_, one);
}

void StandIn::store(const std::string& name, const TensorView& values) {
  OwnedTensor stored = Memory().make_like(values);
  copy(stored.view, values);
  stored_[name] = std::move(stored);
}

void StandIn::set_tensor(const std::string& name, const TensorView& values) {
  if (std::ranges::count(tensor_names_, name) == 0) {
    require_uncreated("the first value of a tensor");
    tensor_names_.push_back(name);
  }
  store(name, values);
}

void StandIn::set_metric(const std::string& name, double value) {
  Metric* metric = runtime_ ? runtime_->scalars.find(name) : &early_metrics_[name];
  // The list of metrics has room to spare, so no handle's pointer moves.
  if (metric == nullptr && runtime_->scalars.metrics.size() < runtime_->scalars.metrics.capacity()) {
    metric = &runtime_->scalars.metrics.emplace_back();
  }
  if (metric == nullptr)
    throw std::runtime_error(fmt::format("the test is past the limit of {} further metrics", kMostFurtherMetrics));
  *metric = {name, value, std::max<int64_t>(1, run.step)};
}

void StandIn::set_answer(const std::string& method, const sslrun_value& answer) {
  const std::vector<HookMethod>& requirements = manifest().requirements;
  const auto found = std::ranges::find(requirements, method, &HookMethod::name);
  if (found == requirements.end()) unknown("requirement", method, names_of(requirements, &HookMethod::name));
  const std::string wrong = misfit(answer, found->signature.result);
  if (!wrong.empty()) throw std::runtime_error(fmt::format("the answer for {} is {}", method, wrong));
  answers_[method] = answer;
}

Callable StandIn::transcribe(const HookMethod& method) {
  return [this, &method](Arguments arguments) {
    if (method.name == "host.add_loss") add_loss(arguments);
    calls_ += fmt::format("{}({})\n", method.name, spelt(arguments));
    const auto answer = answers_.find(method.name);
    return answer != answers_.end() ? answer->second : empty_value(method.signature.result);
  };
}

void StandIn::add_loss(Arguments arguments) {
  LossTerm term = read_loss_term(*runtime_, call_site_.event == static_cast<int32_t>(Event::on_loss), arguments);
  const auto add = [this](const std::string& name, std::vector<float> values) {
    const TensorView view = TensorView::row_major(values.data(), Element::kFloat32, {std::ssize(values)});
    const std::optional<TensorView> sum = tensor(name);
    for (size_t i = 0; sum && i < values.size(); ++i) values[i] += sum->floats()[i];
    store(name, view);
  };
  add("added.loss", {static_cast<float>(term.value)});
  add("added." + runtime_->tensors.name(term.id), std::move(term.gradient));
}

// A test need not give the tensors that it has no use for.
void StandIn::drop_unmatched_patterns() {
  const Instance& instance = instances_[0];
  for (const OptionSpec& option : manifest().options) {
    if (!selects_tensors(option.role) && option.role != Role::kModules) continue;
    const Names known = option.role == Role::kModules ? modules_of(tensor_names_) : tensor_names_;
    Node kept = Node::list();
    for (const std::string& pattern : patterns_in(instance.options.texts(option.key.name))) {
      const auto fits = [&](const std::string& name) { return matches(pattern, name); };
      if (std::ranges::any_of(known, fits)) kept.children.push_back(Node::scalar(pattern));
    }
    options_.set(option.key.name, kept);
  }
}

void StandIn::add_missing_parameters() {
  constexpr int64_t kFeatures = 4;
  constexpr int64_t kClasses = 2;
  for (const OptionSpec& option : manifest().options) {
    const std::string name = own_parameter_name(instances_[0], option);
    if (option.role != Role::kParameter || stored_.contains(name)) continue;
    const OwnedTensor zeros =
        make_tensor(Element::kFloat32, own_parameter_shape(instances_[0], option, kFeatures, kClasses));
    std::fill_n(zeros.view.floats(), zeros.view.count(), 0);
    set_tensor(name, zeros.view);
  }
}

void StandIn::create() {
  Instance& instance = instances_[0];
  Problems problems;
  const Section section{"", manifest().keys()};
  instance.options = read_section(section, options_, problems);
  refuse_if_any(problems);
  add_missing_parameters();
  drop_unmatched_patterns();
  instance.options = read_section(section, options_, problems);

  Runtime& runtime = runtime_.emplace(run, call_site_, world_);
  for (const std::string& name : tensor_names_)
    runtime.tensors.add(name, [this, name] { return stored_.at(name).view; });
  runtime.modules = modules_of(tensor_names_);
  for (const Role role : {Role::kReads, Role::kWrites}) {
    for (const std::string& name : instance.named_by(role)) {
      if (!name.empty()) early_metrics_.emplace(name, Metric{name});
    }
  }
  runtime.scalars.metrics.reserve(early_metrics_.size() + kMostFurtherMetrics);
  for (const auto& [name, metric] : early_metrics_) runtime.scalars.metrics.push_back(metric);
  for (const std::string& knob : instance.named_by(Role::kKnob)) runtime.scalars.knobs[knob] = {1};
  if (answers_.contains("host.knob_value")) runtime.services.erase("host.knob_value");
  instance.providers.clear();
  for (const HookMethod& method : manifest().requirements) {
    instance.providers.emplace_back(
        method.optional && !method.is_service() && !answers_.contains(method.name) ? "" : "host");
    runtime.services.emplace(method.name, transcribe(method));
  }
  try {
    runtime.start(instances_, {table_});
  } catch (...) {
    runtime_.reset();
    throw;
  }
}

Dispatcher::Hook& StandIn::hook() {
  if (!runtime_) create();
  runtime_->scalars.step = std::max<int64_t>(1, run.step);
  Dispatcher::Hook& hook = runtime_->dispatcher().hooks().front();
  if (!hook.is_created) throw std::runtime_error("the hook could not be created again");
  return hook;
}

void StandIn::fire(std::string_view event) {
  const auto* found = std::ranges::find(kEventNames, event);
  if (found == kEventNames.end()) unknown("event", event, Names(kEventNames.begin(), kEventNames.end()));
  hook();
  std::erase_if(stored_, [](const auto& each) { return each.first.starts_with("added."); });
  runtime_->fire(static_cast<Event>(found - kEventNames.begin()));
  for (const HookFailure& failure : runtime_->dispatcher().take_late_failures()) throw failure;
}

sslrun_value StandIn::call(std::string_view method, Arguments arguments) {
  const std::vector<HookMethod>& provides = manifest().provides;
  const auto found = std::ranges::find(provides, method, &HookMethod::name);
  if (found == provides.end()) unknown("provided method", method, names_of(provides, &HookMethod::name));
  const auto fits = [](const sslrun_value& value, uint32_t type) { return misfit(value, type).empty(); };
  if (!std::ranges::equal(arguments, found->signature.arguments, fits)) {
    throw std::runtime_error("the arguments do not fit " + found->spelt());
  }
  Dispatcher::Hook& called = hook();
  return runtime_->dispatcher().callable_for(called, *found)(arguments);
}

void StandIn::restart() {
  Dispatcher::Hook& restarted = hook();
  const int64_t version = manifest().state_version;
  const std::string state = version != 0 ? runtime_->dispatcher().save_state(restarted) : "";
  runtime_->recreate(restarted);
  if (version != 0) runtime_->dispatcher().load_state(restarted, version, state);
  ++run.attempt;
}

double StandIn::metric(std::string_view name) {
  const Metric* found = runtime_ ? runtime_->scalars.find(name) : nullptr;
  return found != nullptr ? found->value : NAN;
}

double StandIn::factor(const std::string& knob) const {
  return runtime_ && runtime_->scalars.knobs.contains(knob) ? runtime_->scalars.knobs.at(knob).value() : NAN;
}

std::optional<TensorView> StandIn::tensor(const std::string& name) const {
  if (stored_.contains(name)) return stored_.at(name).view;
  for (size_t id = 0; runtime_ && id < runtime_->tensors.size(); ++id) {
    if (runtime_->tensors.name(id) == name) return runtime_->tensors.view(id);
  }
  return std::nullopt;
}

}  // namespace core

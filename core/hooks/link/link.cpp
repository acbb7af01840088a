#include "core/hooks/link/link.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/config/knobs.hpp"
#include "core/hooks/link/catalog.hpp"
#include "core/hooks/link/order.hpp"
#include "core/hooks/manifest/tensor_families.hpp"

namespace core {
namespace {

bool has(const Names& names, const std::string& name) { return std::ranges::find(names, name) != names.end(); }

struct Offer {
  const HookMethod* method;
  std::string provider;
  std::string place;

  std::string described() const { return method->spelt() + ", in " + place; }
};

class Linker {
 public:
  Linker(const Instances& instances, const HostOffer& host, Problems& problems)
      : instances_(instances), host_(host), problems_(problems), metrics_(all_metrics(instances, host.metrics)) {
    for (const HookMethod& service : host_services())
      offers_.emplace(service.name, Offer{&service, "host", "the host"});
    for (const Instance& instance : instances) {
      const std::string place = instance.file.is_stock ? "hook '" + instance.name + "'" : shown(instance.file.path);
      for (const HookMethod& method : instance.manifest().provides) {
        offers_.emplace(method.name, Offer{&method, instance.name, place});
      }
    }
    for (const std::string& metric : host.metrics) writers_[metric] = "the host";
    writers_["step"] = writers_["epoch"] = "the host";
    for (const std::string& output : host.outputs) makers_[output] = "the host";
  }

  void link(Instance& instance) {
    const Manifest& manifest = instance.manifest();
    for (const HookMethod& method : manifest.requirements) instance.providers.push_back(provider_of(instance, method));
    for (const OptionSpec& option : manifest.options) {
      if (instance.options.has(option.key.name)) check(instance, option);
    }
    if (manifest.exports.empty()) {
      problems_.push_back({fmt::format("hook '{}' in {} handles no event and provides no method, so it could never run",
                                       instance.name, shown(instance.file.path)),
                           instance.file.python
                               ? "give it a method such as on_step(self, run)"
                               : "declare its handlers, as in X(ON, on_step), SSLRUN_ON(on_step) or on(on_step)"});
    }
    for (const std::string& output : manifest.outputs) {
      const auto [first, is_new] = makers_.emplace(output, "hook '" + instance.name + "'");
      if (!is_new) {
        problems_.push_back(
            {fmt::format("hook '{}' writes {}, which {} already writes", instance.name, output, first->second),
             "drop one of them with --without"});
      }
    }
    if (manifest.needs("host.add_loss") && !manifest.handles(Event::on_loss) && manifest.provides.empty()) {
      problems_.push_back(
          {fmt::format("hook '{}' requires host.add_loss, which works only in on_loss, and does not handle on_loss",
                       instance.name),
           "add the term in an on_loss handler"});
    }
    if (manifest.needs("host.evaluate") && !has(host_.metrics, "knn/top1")) {
      problems_.push_back(
          {fmt::format("hook '{}' requires host.evaluate, and this run has no kNN evaluation", instance.name),
           "set data.test and turn eval.knn on, or drop the hook"});
    }
    if (instance.selects_from("pixels") && !manifest.handles(Event::on_pixels)) {
      problems_.push_back(
          {fmt::format("hook '{}' selects pixels, which exist only in on_pixels, and does not handle on_pixels",
                       instance.name),
           "handle that event, or select inputs"});
    }
    if (!manifest.libtorch.empty() && manifest.libtorch != host_.libtorch) {
      problems_.push_back({fmt::format("hook '{}' in {} is built against LibTorch {}, and this ssl-run against {}",
                                       instance.name, shown(instance.file.path), manifest.libtorch, host_.libtorch),
                           "build the hook again, against LibTorch " + host_.libtorch});
    }
  }

 private:
  std::string provider_of(const Instance& instance, const HookMethod& wanted) {
    const auto bound = instance.wiring.bind.find(wanted.name);
    const bool is_bound = bound != instance.wiring.bind.end();
    std::vector<Offer> named;
    Names fitting;
    for (auto [at, end] = offers_.equal_range(wanted.name); at != end; ++at) {
      const Offer& offer = at->second;
      // A hook may wrap a method: it provides the name, and requires it of another.
      if (offer.provider == instance.name) continue;
      named.push_back(offer);
      if (offer.method->signature == wanted.signature && (!is_bound || bound->second == offer.provider)) {
        fitting.push_back(offer.provider);
      }
    }
    if (fitting.size() == 1) return fitting[0];
    if (named.empty() && wanted.optional && !is_bound) return "";

    Problem problem{fmt::format("hook '{}' requires {}, and ", instance.name, wanted.spelt())};
    const bool ambiguous = fitting.size() > 1;
    for (const Offer& offer : named)
      problem.notes.push_back((ambiguous ? "provided: " : "closest: ") + offer.described());
    if (ambiguous) {
      problem.text += fmt::format("{} hooks provide it: {}", fitting.size(), listed(fitting));
      problem.fix = fmt::format("drop one with --without, or choose with --set plugins.{}.wiring.bind.{}={}",
                                instance.name, wanted.name, fitting[0]);
    } else if (is_bound) {
      problem.text = fmt::format("{}{}it is bound to {}, which does not provide it", instance.wiring.origin.prefix(),
                                 problem.text, in_quotes(bound->second));
      problem.fix = "bind it to a loaded hook that does";
    } else {
      explain_missing(wanted, named.empty(), problem);
    }
    problems_.push_back(std::move(problem));
    return "";
  }

  void explain_missing(const HookMethod& wanted, bool name_is_unknown, Problem& problem) const {
    if (const auto near = name_is_unknown ? closest(wanted.name, keys_of(offers_)) : std::nullopt;
        near && near != wanted.name) {
      problem.notes.push_back("closest: " + offers_.find(*near)->second.described());
    }
    if (wanted.is_service()) {
      problem.text += "this ssl-run has no such service";
      problem.fix = "correct the hook's declaration, or upgrade ssl-run";
      return;
    }
    problem.text += name_is_unknown ? "no loaded hook provides it" : "no loaded hook provides it with that signature";
    problem.fix = "add a hook that provides it, or correct the declaration of either";
    Problems ignored;
    for (const HookFile& known : known_hooks(ignored)) {
      for (const HookMethod& method : known.manifest.provides) {
        if (method.spelt() != wanted.spelt()) continue;
        problem.fix = "add a provider, such as --plugins " +
                      (known.is_stock ? known.manifest.name : shell_word(shown(known.path)));
        if (!problem.notes.empty()) problem.fix = "correct the declaration of either, or " + problem.fix;
      }
    }
  }

  void check(const Instance& instance, const OptionSpec& option) {
    const std::string& key = option.key.name;
    switch (option.role) {
      case Role::kValue:
      case Role::kParameter:
      case Role::kModules: return;
      case Role::kWritesEach: return check_family(instance, option, instance.options.text(key));
      case Role::kReads: return check_read(instance, option, instance.options.text(key));
      case Role::kWrites: return check_written(instance, option, instance.options.text(key));
      case Role::kKnob:
        if (const std::string& knob = instance.options.text(key); !has(host_.knobs, knob) && !module_knob(knob)) {
          problems_.push_back(
              {fmt::format("{} is {}, which is not a knob of this run", instance.subject_of(option), in_quotes(knob)),
               "use modules.PATTERN.lr_scale, modules.PATTERN.weight_decay, or one of: " + listed(host_.knobs, 40),
               closest_note(knob, host_.knobs)});
        }
        return;
      default:
        for (const std::string& pattern : patterns_in(instance.options.texts(key)))
          check_pattern(instance, option, pattern);
    }
  }

  void check_read(const Instance& instance, const OptionSpec& option, const std::string& metric) {
    const bool left_open = metric.empty() && option.key.fallback.empty() && !option.key.required;
    const auto writes_it = [&](const Instance& each) { return each.writes(metric); };
    if (left_open || has(metrics_, metric) || std::ranges::any_of(instances_, writes_it)) return;
    const bool from_evaluation = metric == "knn/top1" || metric == "linear/top1";
    problems_.push_back(
        {fmt::format("{} is {}, which this run never produces", instance.subject_of(option), in_quotes(metric)),
         fmt::format("{}use one of this run's metrics: {}",
                     from_evaluation
                         ? fmt::format("set data.test and turn eval.{} on, or ", metric.substr(0, metric.find('/')))
                         : "",
                     listed(metrics_)),
         from_evaluation ? Names{} : closest_note(metric, metrics_)});
  }

  void check_written(const Instance& instance, const OptionSpec& option, const std::string& metric) {
    const std::string subject = fmt::format("{} is {}", instance.subject_of(option), in_quotes(metric));
    if (!is_name(metric, "/.-")) {
      problems_.push_back({subject + ", expected a metric's name: 1 to 64 letters, digits, _, /, . or -", "rename it"});
    } else if (const auto [first, is_new] = writers_.emplace(metric, "hook '" + instance.name + "'"); !is_new) {
      problems_.push_back({fmt::format("{}, which {} already writes", subject, first->second),
                           fmt::format("rename it with --set plugins.{}.{}=NAME", instance.name, option.key.name)});
    }
  }

  // Its members are known once the model is built. So no other metric may stand under its name.
  void check_family(const Instance& instance, const OptionSpec& option, const std::string& family) {
    check_written(instance, option, family);
    Names others = metrics_;
    for (const Instance& each : instances_)
      std::ranges::copy(each.named_by(Role::kWritesEach), std::back_inserter(others));
    const auto within =
        std::ranges::find_if(others, [&](const std::string& each) { return each.starts_with(family + "/"); });
    if (within == others.end()) return;
    problems_.push_back({fmt::format("{} is {}, and {} is already written under that name", instance.subject_of(option),
                                     in_quotes(family), *within),
                         fmt::format("rename it with --set plugins.{}.{}=NAME", instance.name, option.key.name)});
  }

  // Only the start of a name can be checked here. The rest is, once the model is built.
  void check_pattern(const Instance& instance, const OptionSpec& option, const std::string& pattern) {
    const Names families = families_for(option.role);
    const std::string family = pattern.substr(0, pattern.find('.'));
    const std::string subject = fmt::format("{} selects {}", instance.subject_of(option), in_quotes(pattern));
    if (std::ranges::none_of(families, [&](const std::string& known) { return matches(family, known); })) {
      problems_.push_back(
          {fmt::format("{}, which {}", subject,
                       has(families_for(Role::kTensors), family) ? "an option of type " + option.type + " cannot hold"
                                                                 : "matches no tensor"),
           "start it with one of: " + listed(families), closest_note(family, families)});
    } else if (option.role == Role::kMutableTensors && host_.accumulate > 1 && matches(family, "inputs")) {
      problems_.push_back({subject +
                               " to change it, but with train.accumulate the whole batch is embedded before a hook "
                               "has seen every part",
                           "set train.accumulate to 1, or have the hook change pixels.* in on_pixels"});
    }
  }

  const Instances& instances_;
  const HostOffer& host_;
  Problems& problems_;
  Names metrics_;
  std::multimap<std::string, Offer> offers_;
  std::map<std::string, std::string> writers_;  // of metrics
  std::map<std::string, std::string> makers_;   // of outputs
};

}  // namespace

void link(Instances& instances, const HostOffer& host, Problems& problems) {
  {
    Linker linker(instances, host, problems);
    for (Instance& instance : instances) linker.link(instance);
  }
  refuse_circular_requirements(instances, problems);
  put_in_order(instances, problems);
}

Names all_metrics(const Instances& instances, const Names& host_metrics) {
  Names metrics = host_metrics;
  for (const Instance& instance : instances) {
    for (std::string& metric : instance.named_by(Role::kWrites)) metrics.push_back(std::move(metric));
  }
  return metrics;
}

}  // namespace core

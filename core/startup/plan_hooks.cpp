#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "core/base/digest.hpp"
#include "core/hooks/link/choose.hpp"
#include "core/hooks/link/link.hpp"
#include "core/model/engine_library.hpp"
#include "core/packs/resolver.hpp"
#include "core/startup/pack_pins.hpp"
#include "core/startup/plan_steps.hpp"
#include "core/startup/resume_check.hpp"
#include "core/store/run_folder.hpp"

namespace core {
namespace {

Node resolved(Node config, const Choice& choice) {
  Node& written = config.set("plugins", Node::map());
  for (const Instance& instance : choice.instances) written.set(instance.name, instance.written);
  for (const std::string& name : choice.dropped) written.set(name, Node::scalar("off"));
  return config;
}

Choice choose_with_packs(const Plan& plan, const Node& config, const Request& request, const packs::Trust& trust,
                         Problems& problems) {
  HookRequest wanted{config["plugins"], config["packs"], request.plugins, request.without, {}};
  // The site's come last, and so have the last word on secrets, which cannot be compared.
  for (const packs::Rules& rules : std::views::reverse(trust.rules()))
    std::ranges::copy(rules.required.children, std::back_inserter(wanted.required));

  const PackPins pins = pins_of_earlier_run(plan.out, request.resume, request.overwrite);
  packs::Resolver resolver(trust, pins.by_name);
  Choice choice = choose_hooks(wanted, resolver, problems);
  if (!pins.only_for_config || !problems.empty() ||
      is_same_run(read_earlier(*pins.only_for_config, choice.instances), resolved(plan.settings.written, choice)))
    return choice;
  packs::Resolver afresh(trust, {});
  return choose_hooks(wanted, afresh, problems);
}

void refuse_loose(const Instances& hooks, const Request& request, const packs::Trust& trust, Problems& problems) {
  const auto policy = std::ranges::find_if(trust.rules(), &packs::Rules::require_signed);
  const bool by_policy = policy != trust.rules().end();
  if (!by_policy && !request.require_signed) return;
  for (const Instance& instance : hooks) {
    if (instance.file.is_stock || instance.file.packing) continue;
    problems.push_back(
        {fmt::format("hook '{}' is the unsigned file {}, and {} allows only stock hooks and signed packs",
                     instance.name, shown(instance.file.path),
                     by_policy ? "the policy " + policy->file.string() : "--require-signed"),
         fmt::format("have it put in a pack, with ssl-run pack build and ssl-run pack sign{}",
                     by_policy ? ", on a machine without this policy" : "")});
  }
}

}  // namespace

void choose_and_link(Plan& plan, const Node& config, const Request& request, Problems& problems) {
  const packs::Trust trust = packs::Trust::load();
  Choice choice = choose_with_packs(plan, config, request, trust, problems);
  plan.config = resolved(plan.settings.written, choice);
  plan.hooks = std::move(choice.instances);
  std::ranges::move(choice.warnings, std::back_inserter(plan.warnings));
  refuse_loose(plan.hooks, request, trust, problems);
  // With a file unread, whatever it was to provide would be reported as missing too.
  if (!choice.is_whole) return;
  link(plan.hooks,
       {plan.settings.metrics(), keys_of(plan.settings.knobs), libtorch_version(),
        plan.settings.train.integer("accumulate"), host_outputs()},
       problems);
}

void take_digests(Instances& hooks) {
  std::map<fs::path, std::string> digests;
  for (Instance& instance : hooks) {
    if (instance.file.packing) continue;
    std::string& digest = digests[instance.file.path];
    if (digest.empty()) digest = digest_of({MappedFile(instance.file.path).bytes()});
    instance.file.digest = digest;
  }
}

}  // namespace core

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "core/base/digest.hpp"
#include "core/config/python_parts.hpp"
#include "core/config/yaml.hpp"
#include "core/hooks/link/link.hpp"
#include "core/model/engine_library.hpp"
#include "core/packs/run_packs.hpp"
#include "core/startup/earlier_config.hpp"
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

// The site's come last, and so have the last word on secrets that no policy has fixed.
std::vector<RequiredHook> required_by(const packs::Trust& trust) {
  std::vector<RequiredHook> required;
  for (const packs::Rules& rules : std::views::reverse(trust.rules()))
    std::ranges::copy(rules.required, std::back_inserter(required));
  return required;
}

// Sets the plan's settings and config. Gives nothing if the hooks cannot be chosen at all.
std::optional<Choice> configure(Plan& plan, const Request& request, packs::RunPacks& packs, Problems& problems) {
  HookRequest wanted{{}, {}, request.plugins, request.without, {}};
  const bool has_rules = collect(problems, [&] { wanted.required = required_by(packs.resolver().trust()); });
  packs.hear_request(wanted);
  Node config;
  if (!collect(problems, [&] { config = packs.load(request.config, request.sets, problems); })) throw Refusal(problems);
  packs.earlier_config = config_to_resume(request, plan.out);
  plan.settings = packs.read(config, problems);
  plan.settings.reads_weights = packs.earlier_config.is_null();

  wanted.plugins = config["plugins"];
  wanted.packs = config["packs"];
  Choice choice;
  if (!has_rules || !collect(problems, [&] { choice = choose_hooks(wanted, packs, problems); })) return std::nullopt;
  plan.config = resolved(plan.settings.written, choice);
  return choice;
}

std::optional<Choice> configure_with_pins(Plan& plan, const Request& request, const PackPins& pins,
                                          packs::RunPacks& packs, Problems& problems) {
  std::optional<Choice> choice = configure(plan, request, packs, problems);
  if (!choice || !pins.only_for_config || !problems.empty()) return choice;
  bool is_same = true;
  collect(problems,
          [&] { is_same = is_same_run(read_earlier(*pins.only_for_config, choice->instances), plan.config); });
  if (is_same) return choice;
  packs.start_afresh();
  return configure(plan, request, packs, problems);
}

void refuse_loose(const Plan& plan, const Request& request, const packs::Trust& trust, Problems& problems) {
  const auto policy = std::ranges::find_if(trust.rules(), &packs::Rules::require_signed);
  const bool by_policy = policy != trust.rules().end();
  if (!by_policy && !request.require_signed) return;
  const std::string rule = by_policy ? "the policy " + policy->file.string() : "--require-signed";
  for (const PythonPart& part : python_parts(plan.settings)) {
    if (part.target.empty()) continue;
    problems.push_back(
        {fmt::format("{} is unsigned code, and {} allows only stock hooks and signed packs", part.subject, rule),
         "use a built-in one"});
  }
  for (const Instance& instance : plan.hooks) {
    if (instance.file.is_stock || instance.file.packing) continue;
    problems.push_back(
        {fmt::format("hook '{}' is the unsigned file {}, and {} allows only stock hooks and signed packs",
                     instance.name, shown(instance.file.path), rule),
         fmt::format("have it put in a pack, with ssl-run pack build and ssl-run pack sign{}",
                     by_policy ? ", on a machine without this policy" : "")});
  }
}

}  // namespace

void configure_and_link(Plan& plan, const Request& request, Problems& problems) {
  PackPins pins;
  collect(problems, [&] { pins = pins_of_earlier_run(plan.out, request.resume, request.overwrite); });
  packs::RunPacks packs(pins.by_name);
  std::optional<Choice> choice = configure_with_pins(plan, request, pins, packs, problems);
  if (!choice) return;
  plan.config_text = pin_comments(packs) + to_yaml(plan.config);
  plan.hooks = std::move(choice->instances);
  std::ranges::move(choice->warnings, std::back_inserter(plan.warnings));
  refuse_loose(plan, request, packs.resolver().trust(), problems);
  for (const Instance& instance : plan.hooks) {
    if (instance.file.python) std::ranges::copy(instance.file.python->lacking, std::back_inserter(problems));
  }
  // With a file unread, whatever it was to provide would be reported as missing too.
  if (!choice->is_whole) return;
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

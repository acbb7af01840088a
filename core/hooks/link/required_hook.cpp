#include "core/hooks/link/required_hook.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace core {
namespace {

// An empty value stands for the hook's own default, and replaces whatever it is laid over.
Node own_defaults(const FixedOptions& fixed, const Manifest& manifest) {
  Node defaults = Node::map();
  for (const Key& key : manifest.keys()) {
    if (fixed.covers(key.name)) defaults.set(key.name, {});
  }
  if (!fixed.covers("wiring")) return defaults;
  Node& wiring = defaults.set("wiring", Node::map());
  for (const Key& key : wiring_keys(manifest)) wiring.set(key.name, {});
  Node& bind = wiring.set("bind", Node::map());
  for (const HookMethod& method : manifest.requirements) {
    if (!method.is_service()) bind.set(method.name, {});
  }
  return defaults;
}

void check_fixed_names(const RequiredHook& hook, const Manifest& manifest, Problems& problems) {
  Names options = names_of(manifest.keys(), &Key::name);
  options.emplace_back("wiring");
  for (const std::string& name : hook.fixed.names) {
    if (std::ranges::count(options, name) > 0) continue;
    problems.push_back({fmt::format("{}, and fixed.{} names {}, expected one of its options", hook.demand(),
                                    hook.entry.key, in_quotes(name)),
                        "have the policy's owner name one of: " + listed(options), closest_note(name, options)});
  }
}

// Values are compared as they are read, so 1e-3 is 0.001. The resolved config has no secrets, so theirs are added.
std::vector<Difference> departures(const RequiredHook& hook, const Instance& allowed, const Instance& asked) {
  std::vector<Difference> found = differences(allowed.written, asked.written);
  for (const Key& key : allowed.manifest().keys()) {
    const bool is_found = std::ranges::count(found, key.name, &Difference::key) > 0;
    if (key.type == Type::kSecret && hook.fixed.covers(key.name) && !is_found &&
        allowed.options[key.name].items != asked.options[key.name].items)
      found.push_back({key.name, "a fixed secret", "another"});
  }
  return found;
}

// The value under a dotted key, or the one that stands in the place of a mapping above it. Null if there is none.
const Node* value_at(const Node& mapping, std::string_view key) {
  if (const Node* value = mapping.find(key)) return value;
  const size_t dot = key.find('.');
  const Node* inner = mapping.find(key.substr(0, dot));
  return inner != nullptr && inner->is_map() ? value_at(*inner, key.substr(dot + 1)) : inner;
}

Problem departure(const RequiredHook& hook, const HookFile& file, const Node& asked, const Difference& change) {
  const std::string expected = fmt::format("{} with {}: {}", hook.demand(), change.key, change.before);
  const Node* value = value_at(asked, change.key);
  if (value == nullptr && file.packing) {
    return {
        fmt::format("{}, and pack {}@{} sets {}", expected, file.packing->name, file.packing->version, change.after),
        fmt::format("use a version without that default, or have the policy's owner set {} under required.{}",
                    change.key, hook.entry.key)};
  }
  Problem problem{fmt::format("{}, and this run has {}", expected, change.after),
                  "remove what asks for that, or ask the policy's owner"};
  if (value != nullptr && value->origin.source) problem.notes.push_back(value->origin.prefix() + "asks for that");
  return problem;
}

}  // namespace

bool FixedOptions::covers(const std::string& option) const {
  return (std::ranges::count(names, option) > 0) != is_all_but_these;
}

std::string FixedOptions::described() const {
  if (names.empty()) return is_all_but_these ? "all" : "";
  return (is_all_but_these ? "all but " : "") + listed(names, names.size());
}

std::string RequiredHook::demand() const {
  return fmt::format("{}the policy requires hook '{}'", entry.origin.prefix(), entry.key);
}

Node impose(const RequiredHook& hook, const HookFile& file, const Node& asked, PackSource& packs, Problems& problems) {
  check_fixed_names(hook, file.manifest, problems);
  if (!asked.is_map() && !asked.is_null()) return asked;  // which is refused as it is
  Node stated = Node::map();
  stated.set("wiring", Node::map()).set("on_failure", Node::scalar("fail"));
  overlay(stated, hook.entry);
  const Node wished = laid_over(stated, asked);
  Node allowed = laid_over(laid_over(wished, own_defaults(hook.fixed, file.manifest)), stated);
  allowed.origin = asked.origin.source ? asked.origin : hook.entry.origin;

  Problems told_later;
  const auto instance = [&](const Node& given) { return packs.instance_of(hook.entry.key, file, given, told_later); };
  for (const Difference& change : departures(hook, instance(allowed), instance(wished)))
    problems.push_back(departure(hook, file, asked, change));
  return allowed;
}

}  // namespace core

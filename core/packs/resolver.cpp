#include "core/packs/resolver.hpp"

#include <fmt/format.h>

#include "core/hooks/link/catalog.hpp"
#include "core/packs/seal.hpp"
#include "core/packs/store.hpp"

namespace core::packs {

const Trust& Resolver::trust() { return trust_ ? *trust_ : trust_.emplace(Trust::load()); }

void Resolver::hear(const Mention& mention) {
  Problems told_by_find;
  collect(told_by_find, [&] {
    if (const std::optional<PackChoice> choice = choice_of(mention)) claim(choice->pack, mention);
  });
}

void Resolver::claim(const Reference& reference, const Mention& mention) {
  if (reference.is_bare()) return;
  const std::string name = reference.path.empty() ? reference.name : open(reference).index.name;
  const auto [held, is_first] = claims_.emplace(name, Claim{reference, mention});
  if (mention.by > held->second.mention.by) held->second = {reference, mention};
}

std::optional<Packed> Resolver::find(const Mention& mention) {
  std::optional<PackChoice> choice = choice_of(mention);
  // A pinned pack that has been removed is still a pack, and no misspelt hook.
  if (!choice && mention.of == Mention::kEither && pins_.contains(mention.text) && !is_hook_name(mention.text))
    choice = PackChoice{{mention.text}};
  if (!choice) return std::nullopt;

  Pack& pack = settle(choice->pack, mention);
  const Index& index = pack.index;
  Packed packed{{}, choice->hook.empty()};
  for (const size_t i : hooks_named(pack, choice->hook)) {
    Packing& packing = *pack.hooks[i].packing;
    if (!packing.sealed) packing.sealed = seal(index.hooks[i].file(), pack.files.at(index.hooks[i].file()));
    packing.pinned = pinned(pack) + "/" + index.hooks[i].name;
    packed.files.push_back(pack.hooks[i]);
  }
  return packed;
}

bool Resolver::knows(const std::string& name) const {
  const auto held = claims_.find(name);
  return (held != claims_.end() && !held->second.reference.path.empty()) || pins_.contains(name) || is_installed(name);
}

std::string Resolver::pinned(const Pack& pack) const {
  const bool by_path = !claims_.at(pack.index.name).reference.path.empty();
  return fmt::format("{}@{}", by_path ? pack.place.string() : pack.index.label(), pack.digest);
}

void Resolver::adopt(Pack pack) {
  const Reference reference{.path = pack.place};
  claims_.insert_or_assign(pack.index.name, Claim{reference, {.text = pack.index.label(), .by = Mention::kPolicy}});
  opened_.insert_or_assign(reference.spelt(), std::move(pack));
}

Pack& Resolver::open(const Reference& reference) {
  const auto found = opened_.find(reference.spelt());
  if (found != opened_.end()) return found->second;
  return opened_.emplace(reference.spelt(), open_pack(reference, trust())).first->second;
}

// What a bare name has come to mean is a claim too, against a version that an extended config names only later.
Pack& Resolver::open_bare(const std::string& name, const Origin& origin) {
  const auto open_and_hold = [&](const Reference& reference) -> Pack& {
    Pack& pack = open(reference);
    claims_.emplace(name, Claim{reference, {name, origin}});
    return pack;
  };
  const auto pin = pins_.find(name);
  if (pin == pins_.end()) return open_and_hold({name});
  Problems problems;
  if (collect(problems, [&] { open(pin->second); })) return open_and_hold(pin->second);
  for (Problem& problem : problems) {
    problem.notes.push_back(
        fmt::format("the run began with {0}@{1}, and keeps it unless {0}@VERSION is named, with --resume auto", name,
                    pin->second.version));
  }
  throw Refusal(problems);
}

Pack& Resolver::settle(const Reference& reference, const Mention& mention) {
  const Pack* const at_path = reference.path.empty() ? nullptr : &open(reference);
  const Reference wanted =
      at_path != nullptr ? Reference{at_path->index.name, at_path->index.version, at_path->digest} : reference;
  const auto found = claims_.find(wanted.name);
  if (found == claims_.end()) return open_bare(wanted.name, mention.origin);

  const Claim& held = found->second;
  Pack& pack = open(held.reference);
  if (wanted.version.empty() || wanted.version == pack.index.version) {
    expect(pack, wanted);
  } else if (mention.by != Mention::kConfig || held.mention.by != Mention::kFlag) {
    throw Refusal(Problem{fmt::format("{}found {}@{}, expected one version of each pack in a run",
                                      mention.origin.prefix(), wanted.name, wanted.version),
                          fmt::format("write {} in its place, or only {}", pack.index.label(), wanted.name),
                          {fmt::format("{}names {}", held.mention.origin.prefix(), pack.index.label())}});
  }
  return pack;
}

}  // namespace core::packs

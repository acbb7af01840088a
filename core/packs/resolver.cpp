#include "core/packs/resolver.hpp"

#include <fmt/format.h>

#include "core/hooks/link/catalog.hpp"
#include "core/packs/seal.hpp"
#include "core/packs/store.hpp"

namespace core::packs {

void Resolver::hear(const Mention& mention) {
  Problems told_by_find;
  collect(told_by_find, [&] {
    const std::optional<PackChoice> choice = choice_of(mention);
    if (!choice || choice->pack.is_bare()) return;
    const std::string name = choice->pack.path.empty() ? choice->pack.name : open(choice->pack).index.name;
    const auto [claim, is_first] = claims_.emplace(name, Claim{choice->pack, mention});
    if (mention.by > claim->second.mention.by) claim->second = {choice->pack, mention};
  });
}

std::optional<Packed> Resolver::find(const Mention& mention) {
  std::optional<PackChoice> choice = choice_of(mention);
  // A pinned pack that has been removed is still a pack, and no misspelt hook.
  if (!choice && mention.of == Mention::kEither && pins_.contains(mention.text) && !is_hook_name(mention.text))
    choice = PackChoice{{mention.text}};
  if (!choice) return std::nullopt;

  Pack& pack = settle(choice->pack, mention);
  const Index& index = pack.index;
  const auto claim = claims_.find(index.name);
  const bool by_path = claim != claims_.end() && !claim->second.reference.path.empty();
  Packed packed{{}, choice->hook.empty()};
  for (const size_t i : hooks_named(pack, choice->hook)) {
    Packing& packing = *pack.hooks[i].packing;
    if (!packing.sealed) packing.sealed = seal(index.hooks[i].file(), pack.files.at(index.hooks[i].file()));
    packing.pinned =
        fmt::format("{}@{}/{}", by_path ? pack.place.string() : index.label(), pack.digest, index.hooks[i].name);
    packed.files.push_back(pack.hooks[i]);
  }
  return packed;
}

Names Resolver::names() const { return installed_names(); }

Pack& Resolver::open(const Reference& reference) {
  const auto found = opened_.find(reference.spelt());
  if (found != opened_.end()) return found->second;
  return opened_.emplace(reference.spelt(), open_pack(reference, trust_)).first->second;
}

Pack& Resolver::open_bare(const std::string& name) {
  const auto pin = pins_.find(name);
  if (pin == pins_.end()) return open({name});
  Problems problems;
  if (collect(problems, [&] { open(pin->second); })) return open(pin->second);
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
  if (found == claims_.end()) return open_bare(wanted.name);

  const Claim& claim = found->second;
  Pack& pack = open(claim.reference);
  if (wanted.version.empty() || wanted.version == pack.index.version) {
    expect(pack, wanted);
  } else if (mention.by != Mention::kConfig || claim.mention.by != Mention::kFlag) {
    throw Refusal(Problem{fmt::format("{}found {}@{}, expected one version of each pack in a run",
                                      mention.origin.prefix(), wanted.name, wanted.version),
                          fmt::format("write {} in its place, or only {}", pack.index.label(), wanted.name),
                          {fmt::format("{}names {}", claim.mention.origin.prefix(), pack.index.label())}});
  }
  return pack;
}

}  // namespace core::packs

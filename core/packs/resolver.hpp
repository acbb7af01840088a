// The packs of one run: which version of each is meant, and its hooks' bytes, verified and sealed.
#pragma once

#include "core/packs/pack.hpp"
#include "core/packs/pack_choice.hpp"

namespace core::packs {

// A version that a policy names comes before one in a flag, and that before one in the config. A bare name means that
// version, or else the pinned one, or else the newest.
class Resolver {
 public:
  explicit Resolver(std::map<std::string, Reference> pins) : pins_(std::move(pins)) {}

  // Read on first use. Refuses as Trust::load does.
  const Trust& trust();

  // As those of PackSource.
  void hear(const Mention& mention);
  std::optional<Packed> find(const Mention& mention);

  // Notes the version that a reference names, if it names one. Refuses a pack at a path that may not run.
  void claim(const Reference& reference, const Mention& mention);

  // The run's one pack of that name, verified. It lives as long as this does. Refuses a second version.
  Pack& settle(const Reference& reference, const Mention& mention);

  // Whether a pack of this name is installed, pinned, or named by its path.
  bool knows(const std::string& name) const;

  // A reference to the very bytes of a settled pack. It has a path only if the run names the pack by one.
  std::string pinned(const Pack& pack) const;

  // Makes its name mean this pack, signed or not: for checking one that is being built.
  void adopt(Pack pack);

 private:
  struct Claim {
    Reference reference;
    Mention mention;
  };

  Pack& open(const Reference& reference);
  Pack& open_bare(const std::string& name, const Origin& origin);

  std::optional<Trust> trust_;
  std::map<std::string, Reference> pins_;
  std::map<std::string, Claim> claims_;  // the strongest, by the pack's name
  std::map<std::string, Pack> opened_;   // by reference, so that each is read once
};

}  // namespace core::packs

// The packs of one run: which version of each is meant, and its hooks' bytes, verified and sealed.
#pragma once

#include "core/packs/pack.hpp"
#include "core/packs/pack_choice.hpp"

namespace core::packs {

// A version that a policy names comes before one in a flag, and that before one in the config. A bare name means that
// version, or else the pinned one, or else the newest.
class Resolver : public PackSource {
 public:
  Resolver(const Trust& trust, std::map<std::string, Reference> pins) : trust_(trust), pins_(std::move(pins)) {}

  void hear(const Mention& mention) override;
  std::optional<Packed> find(const Mention& mention) override;
  Names names() const override;

 private:
  struct Claim {
    Reference reference;
    Mention mention;
  };

  Pack& open(const Reference& reference);
  Pack& open_bare(const std::string& name);
  Pack& settle(const Reference& reference, const Mention& mention);

  const Trust& trust_;
  std::map<std::string, Reference> pins_;
  std::map<std::string, Claim> claims_;  // the strongest, by the pack's name
  std::map<std::string, Pack> opened_;   // by reference, so that each is read once
};

}  // namespace core::packs

// Tells packs and their hooks from stock and loose hooks, by the text and by what is on the disk.
#pragma once

#include "core/hooks/link/pack_source.hpp"
#include "core/packs/reference.hpp"

namespace core::packs {

struct PackChoice {
  Reference pack;
  std::string hook{};  // empty for all of them
};

// Nothing if the text means no pack. Refuses a whole pack where one hook is wanted, and a name that could be either.
std::optional<PackChoice> choice_of(const Mention& mention);

}  // namespace core::packs

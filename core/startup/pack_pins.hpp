// The packs that an earlier run had, which a bare name keeps meaning when that run goes on.
#pragma once

#include <map>
#include <optional>

#include "core/packs/run_packs.hpp"

namespace core {

struct PackPins {
  std::map<std::string, packs::Reference> by_name;

  // The earlier run's config, if --overwrite was given: any other run is a fresh start, for which they do not hold.
  std::optional<std::string> only_for_config{};
};

// From the checkpoint that `resume` names, or else from the output folder. What cannot be read pins nothing; deciding
// where to start refuses it.
PackPins pins_of_earlier_run(const fs::path& out, const std::string& resume, bool overwrite);

// The first lines of the resolved config: one for each pack whose configs or files the run uses. A config that was
// extended leaves only its values there, so nothing else would pin its pack.
std::string pin_comments(packs::RunPacks& packs);

}  // namespace core

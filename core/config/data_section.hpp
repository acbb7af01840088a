// The keys of the config's `data` section that say how a source and its pixels are read.
#pragma once

#include "core/config/keys.hpp"

namespace core {

// Each is named by its path below `data`, as in "columns.label", and Settings::data has it under that name.
const std::vector<Key>& source_keys();

// Those keys alone, for a command that takes data without a config, from what it was given with --set. Refuses any
// other key.
Options source_options(const Names& assignments);

// The parts of "a::b", as WebDataset writes several sources, unless there is a file of that name in `folder`.
Names split_sources(const std::string& path, const fs::path& folder);

// For a URL that may_hold_secret.
Problem secret_in_url(const std::string& subject);

}  // namespace core

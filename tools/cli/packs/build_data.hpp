// The part of `pack build` that deals with --file and --config.
#pragma once

#include "tools/cli/packs/commands.hpp"

namespace cli {

struct DataSource {
  core::fs::path path;
  bool is_config = false;
};

// By their names in the pack, so that the order of the arguments does not show in its bytes.
using DataSources = std::map<std::string, DataSource>;

DataSources find_data_sources(const Arguments& arguments, core::Problems& problems);

// Copies them into a pack's folder, and gives the entries of what was written.
std::vector<core::packs::DataEntry> copy_data(const DataSources& sources, const core::fs::path& folder);

// Reads the pack's defaults and each of its configs as a run would that loads the whole pack, and refuses their
// mistakes. Gives the pack's hooks as such a run has them without a config. No hook runs, and no data is opened.
core::Instances check_configs(core::packs::Pack pack, const Arguments& arguments);

}  // namespace cli

// The `data` commands.
#pragma once

#include "core/data/scan.hpp"
#include "tools/cli/commands.hpp"

namespace cli {

int scan_data(const Arguments& arguments);
int pack_data(const Arguments& arguments);
int preview_data(const Arguments& arguments);

// Shows on stderr how far the work on `total` images is: in place on a terminal, and else in a line now and then.
core::OnProgress progress_of(std::string task, int64_t total);

// Loads the data, and reads all of it on every core that this process may use.
core::Scan scan_with_progress(core::Dataset& data);

}  // namespace cli

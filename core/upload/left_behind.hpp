// Telling a run that has gone back on purpose from one whose folder is merely out of date.
#pragma once

#include "core/base/files.hpp"

namespace core {

// Whether the output folder has set aside the checkpoint that has this name in a bucket.
bool has_set_aside(const fs::path& out, const std::string& checkpoint);

}  // namespace core

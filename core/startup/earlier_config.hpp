// The config that an earlier run was saved with, as far as it can be had quickly.
#pragma once

#include "core/startup/plan.hpp"

namespace core {

// Of a checkpoint, or of the newest in an output folder. Empty if there is none. Only the record is read, since the
// tensors can be large, and are verified later.
std::string config_of_checkpoint(fs::path folder);

// Of the checkpoint that the request will probably go on from. Null if there is none.
Node config_to_resume(const Request& request, const fs::path& out);

}  // namespace core

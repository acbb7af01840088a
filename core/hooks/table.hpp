#pragma once

#include "core/hooks/instance.hpp"

namespace core {

// Refuses a table that is not what the file's manifest promised.
void hold_against_manifest(const sslrun_hook* table, const HookFile& file);

}  // namespace core

#pragma once

#include "core/hooks/manifest/instance.hpp"

namespace core {

// Refuses a table that is not what the file's manifest promised.
void check_against_manifest(const sslrun_hook* table, const HookFile& file);

}  // namespace core

#pragma once

#include "core/hooks/runtime/call_site.hpp"

namespace core {

// Loads every instance's library, for good, and gives their tables. This is the first time that their code runs.
// Refuses a library with an unresolved symbol, a table that differs from its manifest, and a loose file that no longer
// has its digest. A packed hook is loaded from its sealed bytes.
std::vector<const sslrun_hook*> load_tables(const Instances& instances, CallSite& call_site);

}  // namespace core

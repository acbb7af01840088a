#pragma once

#include "core/hooks/breadcrumb.hpp"

namespace core {

// Loads every instance's library, for good, and gives their tables. This is the first time that their code runs.
// Refuses a library with an unresolved symbol, a table that differs from its manifest, and a loose file that no longer
// has its digest. A packed hook is loaded from its sealed bytes.
std::vector<const sslrun_hook*> load_tables(const Instances& instances, Breadcrumb& breadcrumb);

// A library's symbol. The library is bound in full at once, shares its symbols with no other, and is never unloaded.
// Throws std::runtime_error.
void* load_symbol(const fs::path& library, const char* symbol);

}  // namespace core

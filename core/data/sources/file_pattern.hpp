// Patterns that stand for several files.
#pragma once

#include "core/base/files.hpp"

namespace core {

// A pattern has `*`, `{a,b}` or one range: "{08..10}" stands for 08, 09 and 10, whether or not those files exist.
// Matches come in the order of their bytes, whatever the locale. Refuses a range that falls or is too long.
std::vector<fs::path> expand_pattern(const std::string& pattern);

}  // namespace core

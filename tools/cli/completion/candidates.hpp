// What may be typed next on a command line. It all comes from the tables that the program itself reads.
#pragma once

#include "core/base/text.hpp"

namespace cli {

// The words that start with `word`, sorted and unquoted. `before` are those after the program's name. One that ends in
// `/`, `=` or `.` is not whole yet. No hook's code runs.
core::Names candidates(const core::Names& before, const std::string& word);

}  // namespace cli

// Patterns that stand for several files.
#pragma once

#include "core/base/files.hpp"
#include "core/base/text.hpp"

namespace core {

// "{08..10}" stands for 08, 09 and 10, and "{a,b}" for a and b; they may nest, and the last one counts fastest. Unless
// there is a range, the results are sorted. Refuses a range that falls, and too many results.
Names expand_braces(const std::string& pattern);

bool has_wildcard(std::string_view pattern);

// Braces, and then `*`. The names that a range gives stay, whether or not those files exist. Matches come in the order
// of their bytes, whatever the locale.
std::vector<fs::path> expand_pattern(const std::string& pattern);

// Of a pattern without a range, which passes over them.
Names choices_without_files(const std::string& pattern);

}  // namespace core

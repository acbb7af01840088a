// Comparing names as Unicode does. That takes ICU, whose tables are larger than the program, so it lies in a module of
// its own, lib/sslrun/unicode.so. Only a name that is not ASCII loads it.
#pragma once

#include <string>
#include <string_view>

namespace core {

// NFC: an accent as part of its letter, or as a code point of its own, gives the same. What is not UTF-8 stays as it
// is.
std::string composed(std::string_view name);

// NFKC_Casefold: neither do case, width, ligatures and invisible characters matter.
std::string folded(std::string_view name);

// What the module exports as sslrun_normalise. It leaves `text` as it is if it fails.
using Normalise = void(std::string& text, bool folds);

}  // namespace core

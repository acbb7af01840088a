// Reads a hook's file without loading it, because loading already runs its code. Both functions refuse what is not a
// whole shared library for this machine; `subject` starts the message.
#pragma once

#include "core/report/problems.hpp"
#include "core/report/text.hpp"

namespace core {

// The text of the manifest's note, which points into `bytes`.
std::string_view find_manifest(std::string_view bytes, const std::string& subject);

struct Linkage {
  Names exported;   // the symbols that it defines for others
  Names libraries;  // that it needs
  Names versions;   // of their symbols, such as GLIBC_2.34
};

// From the section headers, so it is empty for a file that has been stripped of those.
Linkage read_linkage(std::string_view bytes, const std::string& subject);

}  // namespace core

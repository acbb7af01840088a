// Reads a hook's file without loading it, because loading already runs its code. Both functions refuse what is not a
// whole shared library for this machine; `subject` starts the message.
#pragma once

#include "core/base/problems.hpp"
#include "core/base/text.hpp"

namespace core {

// The text of the manifest's note, which points into `bytes`.
std::string_view find_manifest(std::string_view bytes, const std::string& subject);

struct Linkage {
  Names exported;   // the symbols that it defines for others
  Names imported;   // and that it leaves to them
  Names libraries;  // that it needs
  Names stand_ins;  // libraries that it names as filters or auditors, which the loader also runs
  Names versions;   // of the symbols that it needs, such as GLIBC_2.34

  // "2.34" for the prefix "GLIBC_"; empty if it needs none.
  std::string newest(std::string_view prefix) const;
};

// Libraries and versions are read as the loader reads them. Symbols come from the section headers, so there are none
// for a file that has been stripped of those.
Linkage read_linkage(std::string_view bytes, const std::string& subject);

}  // namespace core

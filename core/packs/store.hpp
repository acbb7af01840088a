// The installed packs: packs/NAME@VERSION in each home. Being there counts for nothing; every use verifies again.
#pragma once

#include "core/packs/pack.hpp"

namespace core::packs {

struct Installed {
  std::string name;
  std::string version;
  fs::path folder;

  std::string label() const { return name + "@" + version; }
};

// By name, and then the newest first. Of two copies, the site's comes first.
std::vector<Installed> list_installed();

// Their names, each once.
Names installed_names();

bool is_installed(const std::string& name);

// The pack at the reference's path, or else the newest installed one that fits. Refuses if there is none.
RawPack find_raw_pack(const Reference& reference);

// That pack, verified and held against the reference.
Pack open_pack(const Reference& reference, const Trust& trust);
Pack open_pack(const Installed& installed, const Trust& trust);

// Puts a verified pack in the user's store, whole or not at all, and safely beside other processes. It replaces only a
// copy that is refused. Gives false if it was there already. Data files are verified as they are copied.
bool install(const Pack& pack, const Trust& trust);

// From the user's store.
void uninstall(const Installed& installed);

}  // namespace core::packs

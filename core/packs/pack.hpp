// A pack in memory, and what it must pass. Its files are read once, so what is checked here is what is installed or
// loaded, whatever happens to the disk meanwhile.
#pragma once

#include "core/hooks/manifest/instance.hpp"
#include "core/packs/reference.hpp"
#include "core/packs/transfer.hpp"
#include "core/packs/trust.hpp"

namespace core::packs {

constexpr const char* kIndexFile = "pack.yaml";
constexpr const char* kSignatureFile = "pack.yaml.minisig";

// As it was read. Nothing has been checked.
struct RawPack {
  std::string subject;  // starts each message, as in "pack team@1.2.0"
  fs::path place;       // its folder or archive; empty if it was fetched
  Files files;
};

struct Pack : RawPack {
  Index index{};
  std::string digest{};            // of the index, and so of every file
  std::optional<Signer> signer{};  // these two are empty unless it was verified
  std::vector<HookFile> hooks{};
};

// Whether a file of this name is passed over, as what desktops and repositories put in any folder. It is never read.
bool is_clutter(const fs::path& name);

// The files of an archive, from the folder that holds the index on, and without clutter.
Files from_top_of_pack(Files files);

// Holds the files against the index, and no more: for a pack that is yet to be signed or trusted.
Pack check_files(RawPack raw);

// Refuses a pack that may not run on this machine. The signatures are checked before the index is parsed. Throws
// UntrustedPack for one that is unsigned, or signed by an unknown key.
Pack verify(RawPack raw, const Trust& trust);

// Refuses a pack that is not the one named. The reference's path is not looked at.
void expect(const Pack& pack, const Reference& wanted);

// The place in the index of the hook of that name, or for no name those of all. Refuses a name that it lacks.
std::vector<size_t> hooks_named(const Pack& pack, const std::string& name);

// Reads the manifests. Refuses a library that would bring in one that is not the system's.
std::vector<HookFile> hooks_of(const Pack& pack);

}  // namespace core::packs

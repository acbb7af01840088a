// A pack, and what it must pass. Its index and hooks are read once and its data files opened once, so what is checked
// here is what is installed or loaded, whatever is renamed or removed meanwhile.
#pragma once

#include "core/hooks/manifest/instance.hpp"
#include "core/packs/data_files.hpp"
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
  Files files;          // all but the data files
  bool is_folder = false;
  OpenFiles data{};  // a folder's are opened only once its index says that there are any
};

struct Pack : RawPack {
  Index index{};
  std::string digest{};            // of the index, and so of every file
  std::optional<Signer> signer{};  // these two are empty unless it was verified
  std::vector<HookFile> hooks{};
};

// Whether a file of this name is passed over, as what desktops and repositories put in any folder. It is never read.
bool is_clutter(const fs::path& name);

// The folder of an archive that holds the index: empty, or ending in a slash.
std::string top_of_pack(const Files& files);

// The files of an archive, from that folder on, and without clutter.
Files from_top_of_pack(Files files);

// Holds the files against the index, and no more: for a pack that is yet to be signed or trusted.
Pack check_files(RawPack raw);

// Refuses a pack that may not run on this machine. The signatures are checked before the index is parsed. Throws
// UntrustedPack for one that is unsigned, or signed by an unknown key.
Pack verify(RawPack raw, const Trust& trust);

// The two above check only the size of a data file past kMaxSmallFileBytes. This refuses one whose bytes differ.
void check_large_files(const Pack& pack);

// Hands the sink a data file, part by part. Then refuses if that was not what the index lists.
void read_verified(const Pack& pack, const DataEntry& entry, const Sink& sink);

// Refuses a pack that is not the one named. The reference's path is not looked at.
void expect(const Pack& pack, const Reference& wanted);

// The place in the index of the hook of that name, or for no name those of all. Refuses a name that it lacks.
std::vector<size_t> hooks_named(const Pack& pack, const std::string& name);

// Reads the manifests. Refuses a library that would bring in one that is not the system's.
std::vector<HookFile> hooks_of(const Pack& pack);

}  // namespace core::packs

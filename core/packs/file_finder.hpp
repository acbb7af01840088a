// The files of packs that a run's paths name: which they are, and where their verified bytes can be read.
#pragma once

#include "core/config/layers.hpp"
#include "core/packs/file_choice.hpp"
#include "core/packs/resolver.hpp"

namespace core::packs {

// How a file is handed to its reader. A folder always goes by its path.
enum class Handover {
  kOpenFile,  // as /proc/self/fd/N, so that it cannot be swapped once it is verified
  kPath,      // for a reader that goes by the file's name, or looks beside it
};

// A path option's value, which is a scalar or a list. Items that name no pack's file stay as they are.
struct LocatedPath {
  Node pinned;    // for the resolved config
  Node readable;  // null if a file was refused. Its origin keeps the files open, and so does any copy of that.
};

// A folder of a pack, as the place where relative paths start.
struct PackFolder {
  const Pack* pack;
  fs::path folder{};
};

class FileFinder {
 public:
  explicit FileFinder(Resolver& resolver) : resolver_(&resolver) {}

  // Tells the resolver of each version that some value under the node names before /FILE.
  void hear(const Node& node, Mention::By by);

  // Nothing if the scalar names no pack's file. Relative paths in what is parsed from the result start in the pack.
  std::optional<ConfigFile> read_config(const Node& name);

  // Nothing if the value names no pack's file. Its relative paths start at `start` if that is given.
  std::optional<LocatedPath> locate(const Node& value, Handover handover, Problems& problems,
                                    const PackFolder* start = nullptr);

  // Those of which something has been read or located, by name.
  const std::map<std::string, const Pack*>& packs_used() const { return used_; }

 private:
  struct Found {
    const Pack& pack;
    std::string name;  // of one of its files or folders

    std::string label() const { return pack.index.label() + "/" + name; }
  };

  std::optional<Found> find(const Node& value, const PackFolder* start);
  std::optional<Found> find_named(const Node& value, const FileChoice& choice);
  const Pack& pack_of(const Node& value, const FileChoice& choice);
  fs::path path_of(const Found& found, const Origin& origin);
  std::shared_ptr<const Descriptor> open(const Pack& pack, const DataEntry& entry);

  Resolver* resolver_;
  std::map<std::shared_ptr<const Source>, PackFolder> packed_configs_;
  std::map<std::string, const Pack*> used_;
  std::map<const DataEntry*, std::shared_ptr<const Descriptor>> verified_;  // so that each is hashed once
};

}  // namespace core::packs

// All that choosing hooks needs to know of packs. core/packs implements it.
#pragma once

#include "core/hooks/manifest/instance.hpp"

namespace core {

// A hook or a pack, as someone has named it.
struct Mention {
  enum Of { kHook, kPack, kEither };
  enum By { kConfig, kFlag, kPolicy };  // the weakest first

  std::string text;
  Origin origin{};
  Of of = kEither;
  By by = kConfig;
};

struct Packed {
  std::vector<HookFile> files;  // verified, and sealed
  bool is_whole;                // a pack was named, and not one of its hooks
};

class PackSource {
 public:
  virtual ~PackSource() = default;

  // A run has one version of each pack, so every mention is heard before the first is looked for.
  virtual void hear(const Mention& mention) = 0;

  // Nothing for a stock or a loose hook. Refuses a pack that may not run.
  virtual std::optional<Packed> find(const Mention& mention) = 0;

  // Of the installed packs, for the hint to a name that is no hook's.
  virtual Names names() const = 0;

  // As make_instance, but a path option may name a file of a pack, and a packed hook's defaults start in its pack.
  virtual Instance instance_of(const std::string& name, const HookFile& file, const Node& given,
                               Problems& problems) = 0;
};

}  // namespace core

#include "core/packs/provenance.hpp"

#include <fmt/format.h>

namespace core::packs {

Json provenance_of(const HookFile& file) {
  Json facts = {{"name", file.manifest.name},
                {"version", file.manifest.version},
                {"path", file.path.string()},
                {"digest", file.digest},
                {"source", file.is_stock ? "stock" : "loose"},
                {"pack", nullptr},
                {"signer", nullptr}};
  if (!file.packing) return facts;
  const Packing& pack = *file.packing;
  facts["source"] = "pack";
  facts["pack"] = {{"name", pack.name}, {"version", pack.version}, {"digest", pack.digest}};
  if (!pack.signer.key.empty())
    facts["signer"] = {{"name", pack.signer.name}, {"id", pack.signer.id}, {"key", pack.signer.key}};
  return facts;
}

std::string source_of(const HookFile& file) {
  if (!file.packing) return shown(file.path);
  const Packing& pack = *file.packing;
  return fmt::format("pack {}@{}, signed by {} (key {})", pack.name, pack.version, pack.signer.name, pack.signer.id);
}

}  // namespace core::packs

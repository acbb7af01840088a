// Where a hook comes from, for records and for people.
#pragma once

#include "core/base/json.hpp"
#include "core/hooks/manifest/instance.hpp"

namespace core::packs {

// Its name, version, path, digest, source, pack and signer; docs/reference/outputs.md has the keys.
Json provenance_of(const HookFile& file);

// Its path, or "pack team@1.2.0, signed by platform (key 992DEB0138FD3FDB)".
std::string source_of(const HookFile& file);

}  // namespace core::packs

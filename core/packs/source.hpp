// Reading a pack, from wherever it is. No name in an archive ever becomes that of a file on the disk: its data files go
// to spools, and the rest into memory.
#pragma once

#include "core/packs/pack.hpp"

namespace core::packs {

bool is_archive_name(std::string_view name);

// A folder or a tar. `label` stands for it in messages, in the place of its path.
RawPack read_raw_pack(const fs::path& place, const std::string& label = "");

// That, an https URL, or a git URL.
RawPack fetch_raw_pack(const std::string& source);

}  // namespace core::packs

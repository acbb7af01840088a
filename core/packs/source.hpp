// Reading a pack into memory, from wherever it is. No archive is ever unpacked onto the disk.
#pragma once

#include "core/packs/pack.hpp"

namespace core::packs {

bool is_archive_name(std::string_view name);

// A folder or a tar. `label` stands for it in messages, in the place of its path.
RawPack read_raw_pack(const fs::path& place, const std::string& label = "");

// That, an https URL, or a git URL.
RawPack fetch_raw_pack(const std::string& source);

}  // namespace core::packs

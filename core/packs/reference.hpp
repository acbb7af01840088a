// How packs are named: NAME[@VERSION][@sha256:HEX] if installed, and otherwise PATH[@sha256:HEX].
#pragma once

#include "core/config/node.hpp"

namespace core::packs {

constexpr const char* kNameRule = "1 to 64 letters, digits, _ or -, starting with a letter or digit";
constexpr const char* kVersionRule = "numbers parted by dots, perhaps with a suffix, such as 1.2.0 or 2.0-rc1";

bool is_pack_name(std::string_view text);
bool is_version(std::string_view text);
bool is_label(std::string_view text);  // NAME@VERSION
bool is_digest(std::string_view text);

// By the numbers' values; a version with a suffix comes before the one without.
bool is_older(const std::string& version, const std::string& other);

// What is left out is empty.
struct Reference {
  std::string name{};
  std::string version{};
  std::string digest{};
  fs::path path{};

  bool is_bare() const { return version.empty() && digest.empty() && path.empty(); }
  std::string spelt() const;
};

// Text is a path unless it starts with a name that @ or the end follows. Refuses a malformed version or digest.
Reference parse_reference(const std::string& text, const Origin& origin);

}  // namespace core::packs

// How a pack's files are named: as the pack is, followed by /FILE. This tells such text from a path by its form.
#pragma once

#include "core/packs/reference.hpp"

namespace core::packs {

struct FileChoice {
  Reference pack;
  std::string file;  // or a folder

  // Whether the text is also that of a path into a folder that is there, such as team/notes.txt.
  bool has_namesake = false;
};

// Nothing if the text can only be a path. Refuses a malformed digest.
std::optional<FileChoice> file_choice_of(const std::string& text, const Origin& origin);

// What a relative path in the pack's `folder` comes to, spelt as the index spells names.
std::string name_in_pack(const fs::path& folder, const std::string& text);

}  // namespace core::packs

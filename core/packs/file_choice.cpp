#include "core/packs/file_choice.hpp"

#include "core/packs/source.hpp"

namespace core::packs {
namespace {

bool is_on_disk(const fs::path& path) {
  std::error_code absent;
  return fs::exists(path, absent);
}

bool is_pack_with_files(const fs::path& place) {
  std::error_code absent;
  if (is_archive_name(place.string())) return fs::is_regular_file(place, absent);
  return is_on_disk(place / kIndexFile) && is_on_disk(place / kDataFolder);
}

}  // namespace

std::optional<FileChoice> file_choice_of(const std::string& text, const Origin& origin) {
  constexpr size_t kNone = std::string::npos;
  const auto resolved = [&](size_t length) { return resolve_path(text.substr(0, length), origin.folder()); };
  const auto split_at = [&](size_t slash) {
    return FileChoice{parse_reference(text.substr(0, slash), origin), name_in_pack({}, text.substr(slash + 1))};
  };
  const size_t first = text.find('/');
  if (first == kNone) return std::nullopt;
  if (const std::string start = text.substr(0, first); is_pack_name(start) || is_label(start)) {
    FileChoice choice = split_at(first);
    choice.has_namesake = is_on_disk(resolved(first));
    return choice;
  }
  if (is_on_disk(resolved(kNone))) return std::nullopt;
  if (const size_t slash = text.find('/', text.rfind("@sha256:")); slash != kNone) return split_at(slash);
  for (size_t slash = text.find('/', 1); slash != kNone; slash = text.find('/', slash + 1)) {
    if (is_pack_with_files(resolved(slash))) return split_at(slash);
  }
  return std::nullopt;
}

std::string name_in_pack(const fs::path& folder, const std::string& text) {
  std::string name = (folder / text).lexically_normal();
  if (name.ends_with('/')) name.pop_back();
  return name;
}

}  // namespace core::packs

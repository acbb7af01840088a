#include "core/data/sources/source.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include "core/base/problems.hpp"

namespace core {

FileBytes FileBytes::map(const fs::path& path) {
  const auto mapping = std::make_shared<const MappedFile>(path);
  return {path, mapping->bytes(), mapping};
}

uint32_t FileBytes::sampled_crc(uint32_t so_far) const {
  constexpr size_t kPieces = 256;
  constexpr size_t kPieceBytes = 16 << 10;
  if (bytes.size() <= kPieces * kPieceBytes) return crc_of(bytes, so_far);
  for (size_t piece = 0; piece < kPieces; ++piece)
    so_far = crc_of(bytes.substr((bytes.size() - kPieceBytes) * piece / (kPieces - 1), kPieceBytes), so_far);
  return so_far;
}

void refuse_file(const fs::path& path, std::string_view text, std::string_view fix) {
  throw Refusal(Problem{fmt::format("{} {}", shown(path), text), std::string(fix)});
}

void check_count(const fs::path& path, uint64_t images) {
  if (images > kMaxImages)
    refuse_file(path, fmt::format("is past the limit of {} images", kMaxImages), "use a part of it");
}

std::optional<fs::path> first_existing(const std::vector<fs::path>& paths) {
  for (const fs::path& path : paths) {
    if (std::error_code unreadable; fs::exists(path, unreadable)) return path;
  }
  return std::nullopt;
}

uint32_t crc_of(std::string_view bytes, uint32_t so_far) {
  if (bytes.empty()) return so_far;  // zlib would take a null pointer to ask for the first value
  return static_cast<uint32_t>(crc32_z(so_far, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

}  // namespace core

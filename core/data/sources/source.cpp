#include "core/data/sources/source.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include "core/report/problems.hpp"

namespace core {

FileBytes FileBytes::map(const fs::path& path) {
  const auto mapping = std::make_shared<const MappedFile>(path);
  return {path, mapping->bytes(), mapping};
}

void refuse_file(const fs::path& path, std::string_view text, std::string_view fix) {
  throw Refusal(Problem{fmt::format("{} {}", shown(path), text), std::string(fix)});
}

uint32_t crc_of(std::string_view bytes, uint32_t so_far) {
  if (bytes.empty()) return so_far;  // zlib would take a null pointer to ask for the first value
  return static_cast<uint32_t>(crc32_z(so_far, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

}  // namespace core

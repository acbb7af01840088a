// Reads TensorBoard's files without the hook's code.
#pragma once

#include <cstring>
#include <map>
#include <set>

#include "core/base/files.hpp"

// The fields of a protocol buffer, by their numbers. A varint is given in decimal.
inline std::multimap<int, std::string> fields_of(std::string_view message) {
  const auto varint = [&] {
    uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
      const auto byte = static_cast<uint8_t>(message.at(0));
      message.remove_prefix(1);
      value |= uint64_t{byte & 127U} << shift;
      if (byte < 128) return value;
    }
  };
  std::multimap<int, std::string> fields;
  while (!message.empty()) {
    const uint64_t key = varint();
    const uint64_t kind = key % 8;
    if (kind == 0) {
      fields.emplace(key / 8, std::to_string(varint()));
      continue;
    }
    const size_t size = kind == 2 ? varint() : kind == 1 ? 8 : 4;
    fields.emplace(key / 8, message.substr(0, size));
    message = message.substr(size);
  }
  return fields;
}

// Every step and value of one tag, in the order in which TensorBoard would meet them.
inline auto values_in(const std::filesystem::path& folder, std::string_view tag) {
  std::vector<std::pair<int64_t, std::multimap<int, std::string>>> values;
  for (const auto& path : std::set<std::filesystem::path>(std::filesystem::directory_iterator(folder), {})) {
    const std::string bytes = core::read_file(path, 1 << 24);
    for (uint64_t at = 0, size = 0; at < bytes.size(); at += size + 16) {
      std::memcpy(&size, bytes.substr(at, 8).data(), 8);
      const auto event = fields_of(std::string_view(bytes).substr(at + 12, size));
      if (!event.contains(5)) continue;
      for (const auto& [number, encoded] : fields_of(event.find(5)->second)) {
        const auto value = fields_of(encoded);
        if (value.find(1)->second == tag) values.emplace_back(std::stoll(event.find(2)->second), value);
      }
    }
  }
  return values;
}

using Scalars = std::vector<std::pair<int64_t, float>>;

inline Scalars scalars_in(const std::filesystem::path& folder, std::string_view tag) {
  Scalars scalars;
  for (const auto& [step, value] : values_in(folder, tag))
    std::memcpy(&scalars.emplace_back(step, 0).second, value.find(2)->second.data(), 4);
  return scalars;
}

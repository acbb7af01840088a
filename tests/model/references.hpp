// Values from lightly, torchvision and timm, as `tools/compare record` writes them.
#pragma once

#include <cstdlib>

#include "core/base/files.hpp"
#include "core/base/text.hpp"
#include "core/store/safetensors.hpp"

namespace core {

// SSLRUN_REFERENCES names another file, such as the large one that `tools/compare` makes.
inline const SafeTensors& references() {
  static const char* const other = std::getenv("SSLRUN_REFERENCES");
  static const MappedFile file(other != nullptr ? other : SSLRUN_SOURCE_DIR "/tests/model/references.safetensors");
  static const SafeTensors content = decode_safetensors(file.bytes());
  return content;
}

inline std::string reference_text(const std::string& name) { return std::string(references().blobs.at(name)); }

// Each is GROUP/CASE/, and has a config.
inline Names reference_cases(const std::string& group) {
  Names cases;
  for (const auto& [name, blob] : references().blobs) {
    if (name.starts_with(group + "/") && name.ends_with("/config"))
      cases.push_back(name.substr(0, name.rfind('/') + 1));
  }
  return cases;
}

}  // namespace core

// Models of the Hugging Face hub. They are kept in the hub's own cache, where its Python client finds them too.
#pragma once

#include "core/base/files.hpp"
#include "core/base/text.hpp"

namespace core {

constexpr const char* kModelConfig = "config.json";
constexpr const char* kPreprocessorConfig = "preprocessor_config.json";
constexpr const char* kShardIndex = "model.safetensors.index.json";

// Those with the weights, in a folder as transformers and timm write it. None if it is no such folder.
std::vector<fs::path> weight_files_in(const fs::path& folder);

struct HubSnapshot {
  fs::path folder;
  std::string pinned;  // hf:ORG/NAME@COMMIT
};

// `name` is hf:ORG/NAME[@REVISION]. Downloads what the cache lacks, and goes on from where an earlier try was cut off.
// A commit that is in the cache needs no network. `subject` starts each refusal.
HubSnapshot fetch_from_hub(const std::string& name, const std::string& subject);

// As "sha256:...". That of a file in the hub's cache is its name there, which was verified when it came.
std::string digest_of_file(const fs::path& file);

}  // namespace core

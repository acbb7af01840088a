// Between YAML text and nodes.
#pragma once

#include "core/base/problems.hpp"
#include "core/config/node.hpp"

namespace core {

constexpr size_t kMaxConfigBytes = 256 << 10;
constexpr size_t kMaxConfigDepth = 32;
constexpr size_t kMaxConfigNodes = 50'000;  // with every alias written out
constexpr size_t kMaxConfigKeys = 1'000;    // in one mapping

// Expands aliases and `<<`. Refuses text that is not YAML or is past a limit. A repeated key goes to `problems`, since
// the rest can still be checked.
Node parse_yaml(const std::string& text, const std::shared_ptr<const Source>& source, Problems& problems);

std::string to_yaml(const Node& node);

}  // namespace core

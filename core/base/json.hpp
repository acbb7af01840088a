// JSON as the product reads and writes it.
#pragma once

#include <nlohmann/json.hpp>

namespace core {

using Json = nlohmann::ordered_json;

constexpr int kMaxJsonDepth = 32;

// Indented, with a newline at the end. Bytes that are not UTF-8 are replaced.
std::string to_text(const Json& json);

// Throws a std::exception for text that is not JSON, or is nested past the limit.
Json parse_json(std::string_view text);

}  // namespace core

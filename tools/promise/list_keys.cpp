// Prints every key of a config as JSON, for draws.py. So a new component's keys are drawn as soon as it has a spec.
#include <cstdio>

#include "core/base/json.hpp"
#include "core/config/key_list.hpp"

int main() try {
  constexpr std::array kTypes = {"bool", "i64", "f64", "str", "path", "secret"};
  core::Json keys = core::Json::array();
  for (const auto& [path, key, owner] : core::every_key()) {
    keys.push_back({{"name", path},
                    {"owner", owner},
                    {"type", kTypes.at(static_cast<size_t>(key.type))},
                    {"default", key.fallback},
                    {"min", key.min},
                    {"max", key.max},
                    {"choices", key.words},
                    {"items", key.is_list ? std::max<size_t>(key.length, 1) : 0},
                    {"required", key.required},
                    {"fixed", key.is_fixed},
                    {"knob", key.is_knob}});
  }
  return std::fputs(core::to_text(keys).c_str(), stdout) < 0 ? 1 : 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}

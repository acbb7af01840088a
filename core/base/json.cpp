#include "core/base/json.hpp"

namespace core {

std::string to_text(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

Json parse_json(std::string_view text) {
  // The parser's own way to watch the depth takes quadratic time over a long list.
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (letter == '"') in_string = !in_string;
    if (in_string) {
      i += letter == '\\' ? 1 : 0;
    } else if (letter == ']' || letter == '}') {
      --depth;
    } else if ((letter == '[' || letter == '{') && ++depth > kMaxJsonDepth) {
      throw std::runtime_error("its JSON is nested past the limit of " + std::to_string(kMaxJsonDepth));
    }
  }
  return Json::parse(text);
}

}  // namespace core

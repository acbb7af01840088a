#include "core/hooks/manifest/hook_method.hpp"

#include <algorithm>
#include <array>

#include "core/base/text.hpp"

namespace core {
namespace {

constexpr std::array<std::string_view, 10> kTypeNames = {"none",  "bool", "i64",    "f64",    "str",
                                                         "bytes", "list", "handle", "tensor", "mutable_tensor"};

std::optional<uint32_t> parse_type(std::string_view name) {
  const auto* found = std::ranges::find(kTypeNames, name);
  if (found == kTypeNames.end()) return std::nullopt;
  return static_cast<uint32_t>(found - kTypeNames.begin());
}

}  // namespace

std::string HookMethod::spelt() const {
  std::string text = name + "(";
  for (const uint32_t type : signature.arguments) (text += text.ends_with('(') ? "" : ", ") += type_name(type);
  return text + ") -> " + std::string(type_name(signature.result));
}

std::optional<HookMethod> parse_hook_method(std::string_view text) {
  std::string tight(text);
  std::erase(tight, ' ');
  const size_t open = tight.find('(');
  const size_t close = tight.find(")->");
  if (close == std::string::npos || open > close) return std::nullopt;
  const std::optional<uint32_t> result = parse_type(tight.substr(close + 3));
  HookMethod method{tight.substr(0, open), {.result = result.value_or(SSLRUN_NONE)}};
  for (const std::string& argument : split_commas(tight.substr(open + 1, close - open - 1))) {
    const std::optional<uint32_t> type = parse_type(argument);
    if (!type || type == SSLRUN_NONE) return std::nullopt;
    method.signature.arguments.push_back(*type);
  }
  if (!result || !is_name(method.name, ".") || method.signature.arguments.size() > kMaxArguments) return std::nullopt;
  return method;
}

std::string_view type_name(uint32_t type) { return type < kTypeNames.size() ? kTypeNames[type] : "an unknown type"; }

}  // namespace core

#include "core/config/keys.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <stdexcept>

#include "core/base/url.hpp"

namespace core {
namespace {

constexpr std::string_view kFromEnvironment = "env:";

template <class Number>
std::optional<Number> parse(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  if (text.starts_with('_') || text.ends_with('_')) return std::nullopt;
  std::string digits(text);
  std::erase(digits, '_');
  Number value{};
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  return error == std::errc() && end == digits.data() + digits.size() ? std::optional(value) : std::nullopt;
}

// 1e3 and 2.0 are whole numbers too, as long as a double holds them exactly.
std::optional<int64_t> parse_integer(std::string_view text) {
  if (const auto exact = parse<int64_t>(text)) return exact;
  const std::optional<double> number = parse_number(text);
  if (!number || *number != std::floor(*number) || std::abs(*number) > 0x1p53) return std::nullopt;
  return static_cast<int64_t>(*number);
}

template <class Number>
std::optional<Scalar> within(const Key& key, std::optional<Number> value) {
  if (!value || static_cast<double>(*value) < key.min || static_cast<double>(*value) > key.max) return std::nullopt;
  return *value;
}

// A resolved config names a pack's file by the pack's digest. That is no path, and reads back as it is.
std::string read_path(const Node& node) {
  if (node.text.empty() || is_remote(node.text) || is_named_data(node.text)) return node.text;
  const fs::path path = resolve_path(node.text, node.origin.folder());
  std::error_code absent;
  const bool is_packed = node.text.find("@sha256:") < node.text.find('/') && !fs::exists(path, absent);
  return is_packed ? node.text : path.string();
}

std::optional<Scalar> read_scalar(const Key& key, const Node& node) {
  const std::string& text = node.text;
  if (!node.is_scalar() || !is_plain_text(text)) return std::nullopt;
  if (std::ranges::find(key.words, text) != key.words.end()) return text;
  switch (key.type) {
    case Type::kBool: return parse_bool(text);
    case Type::kInt: return within(key, parse_integer(text));
    case Type::kFloat: return within(key, parse_number(text));
    case Type::kText: return key.words.empty() ? std::optional<Scalar>(text) : std::nullopt;
    case Type::kPath: return read_path(node);
    case Type::kSecret: break;
  }
  if (!text.starts_with(kFromEnvironment)) return text;
  const char* secret = std::getenv(text.c_str() + kFromEnvironment.size());
  return secret != nullptr ? std::optional<Scalar>(std::string(secret)) : std::nullopt;
}

Node written_form(const Key& key, const std::vector<Scalar>& items, const Node& given) {
  if (key.type == Type::kSecret) return given.text.starts_with(kFromEnvironment) ? Node::scalar(given.text) : Node{};
  Node list = Node::list();
  for (const Scalar& item : items) {
    list.children.push_back(Node::scalar(std::visit([](const auto& value) { return fmt::format("{}", value); }, item)));
  }
  return key.is_list ? list : list.children.at(0);
}

Problem wrong_value(const Key& key, const Node& found, const std::string& path) {
  if (!is_plain_text(found.text)) {
    return {fmt::format("{}{} has control characters or bytes that are not UTF-8, expected plain text",
                        found.origin.prefix(), path),
            "retype the value, and save the file as UTF-8"};
  }
  const bool hidden = key.type == Type::kSecret && !found.text.starts_with(kFromEnvironment);
  Problem problem{fmt::format("{}{} is {}, expected {}", found.origin.prefix(), path,
                              hidden && found.is_scalar() ? "not plain text" : found.described(), key.expectation()),
                  "correct the value", closest_note(found.text, key.words)};
  if (!key.required) {
    problem.fix += key.fallback.empty() ? ", or remove the key" : ", or remove the key to get " + key.fallback;
  }
  return problem;
}

std::optional<Setting> read_setting(const Key& key, const Node& node, const std::string& path, Problems& problems) {
  const std::vector<Node> items = key.is_list && node.is_list() ? node.children : std::vector{node};
  if (key.length != 0 && items.size() != key.length) {
    problems.push_back(wrong_value(key, node, path));
    return std::nullopt;
  }
  Setting setting{key.name, {}, {}, node.origin};
  for (const Node& item : items) {
    std::optional<Scalar> value = read_scalar(key, item);
    if (!value) {
      problems.push_back(wrong_value(key, item, path));
      return std::nullopt;
    }
    setting.items.push_back(std::move(*value));
  }
  setting.written = written_form(key, setting.items, node);
  return setting;
}

Problem unknown_key(const Section& section, const Node& child, const std::string& prefix, const Names& known) {
  Problem problem{fmt::format("{}{}{} is not a key", child.origin.prefix(), prefix, child.key),
                  known.empty() ? "remove it; there are no keys here" : "remove it, or use one of: " + listed(known),
                  closest_note(child.key, known)};
  if (prefix.empty() && child.is_map() && problem.notes.empty() && !section.read_elsewhere.empty()) {
    problem.fix = fmt::format("if it is a hook, write plugins.{}; else {}", child.key, problem.fix);
  }
  for (const std::string& other : section.other_paths) {
    if (other == child.key && other.find('.') != std::string::npos) {
      problem.fix = "in a file, nest the parts of a dotted key: one mapping for each";
    } else if (other == child.key || other.ends_with("." + child.key)) {
      return {problem.text, "move it to " + other};
    }
  }
  return problem;
}

}  // namespace

std::string Key::expectation() const {
  if (type == Type::kSecret) return "text, or env:NAME for a variable that is set";
  std::string text = type == Type::kBool ? "true or false" : "text";
  if (type == Type::kPath) text = "a path";
  if (type == Type::kInt || type == Type::kFloat) {
    text = type == Type::kInt ? "a whole number" : "a finite number";
    if (std::isfinite(min) && std::isfinite(max)) {
      text += fmt::format(" from {} to {}", min, max);
    } else if (std::isfinite(min) || std::isfinite(max)) {
      text += std::isfinite(min) ? fmt::format(" of at least {}", min) : fmt::format(" of at most {}", max);
    }
  }
  if (!words.empty()) text = type == Type::kText ? "one of " + listed(words) : text + ", or " + listed(words);
  if (length != 0) return fmt::format("a list of {}, each {}", counted(static_cast<int64_t>(length), "item"), text);
  return is_list ? "a list, each item " + text : text;
}

const Setting& Options::operator[](std::string_view name) const {
  const auto found = std::ranges::find(settings_, name, &Setting::name);
  if (found == settings_.end()) throw std::logic_error(fmt::format("no key {} was described", name));
  return *found;
}

std::vector<double> Options::numbers(std::string_view name) const {
  std::vector<double> values;
  for (const Scalar& item : (*this)[name].items) values.push_back(std::get<double>(item));
  return values;
}

Names Options::texts(std::string_view name) const {
  Names values;
  for (const Scalar& item : (*this)[name].items) values.push_back(std::get<std::string>(item));
  return values;
}

std::optional<int64_t> Options::integer_if_given(std::string_view name) const {
  const std::vector<Scalar>& items = (*this)[name].items;
  return !items.empty() && std::holds_alternative<int64_t>(items[0]) ? std::optional(integer(name)) : std::nullopt;
}

Node Options::written() const {
  Node map = Node::map();
  for (const Setting& setting : settings_) {
    if (!setting.written.is_null()) map.set(setting.name, setting.written);
  }
  return map;
}

Options read_section(const Section& section, const Node& node, Problems& problems) {
  const std::string prefix = section.path.empty() ? "" : section.path + ".";
  Names known = names_of(section.keys, &Key::name);
  known.insert(known.end(), section.read_elsewhere.begin(), section.read_elsewhere.end());
  if (node.is_map()) {
    for (const Node& child : node.children) {
      if (std::ranges::find(known, child.key) == known.end()) {
        problems.push_back(unknown_key(section, child, prefix, known));
      }
    }
  } else if (!node.is_null()) {
    problems.push_back(
        {fmt::format("{}{} is {}, expected a mapping", node.origin.prefix(), section.path, node.described()),
         "write key: value under it; the keys are: " + listed(known)});
  }

  std::vector<Setting> settings;
  for (const Key& key : section.keys) {
    const std::string path = prefix + key.name;
    std::optional<Setting> setting;
    if (const Node& given = node[key.name]; !given.is_null()) {
      setting = read_setting(key, given, path, problems);
    } else if (key.required) {
      problems.push_back({fmt::format("{}{} is missing, expected {}", node.origin.prefix(), path, key.expectation()),
                          fmt::format("add it, or give --set {}=VALUE", path)});
    }
    if (!setting && !key.required && !key.optional) {
      setting = read_setting(key, node_from_text(key, key.fallback), "the default of " + path, problems);
    }
    settings.push_back(setting ? std::move(*setting) : Setting{key.name, {}, {}, {}});
  }
  return Options(std::move(settings));
}

Node node_from_text(const Key& key, const std::string& text) {
  if (!key.is_list) return Node::scalar(text);
  Node list = Node::list();
  for (std::string& item : split_commas(text)) list.children.push_back(Node::scalar(std::move(item)));
  return list;
}

std::optional<bool> parse_bool(std::string_view text) {
  std::string word(text);
  for (char& letter : word) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  return std::nullopt;
}

std::optional<double> parse_number(std::string_view text) {
  const std::optional<double> number = parse<double>(text);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

}  // namespace core

// Typed keys. The config's sections, the trainer's components and the options of hooks are all described with these.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <variant>

#include "core/base/problems.hpp"
#include "core/base/text.hpp"
#include "core/config/node.hpp"

namespace core {

enum class Type { kBool, kInt, kFloat, kText, kPath, kSecret };

struct Key {
  std::string name;
  Type type;
  std::string fallback;  // as a user would write it; commas part the items of a list
  double min = -std::numeric_limits<double>::infinity();
  double max = std::numeric_limits<double>::infinity();
  Names words{};  // for text, the only choices; for a number, words such as `auto` that may stand for it
  bool is_list = false;
  size_t length = 0;  // the list's only length, if not 0
  bool required = false;
  bool optional = false;  // it may be left without a value
  bool is_knob = false;   // hooks may schedule it
  bool is_fixed = false;  // it decides what the model is, so a resume may not change it
  std::string help{};

  // "a whole number, at least 1"
  std::string expectation() const;
};

using Scalar = std::variant<bool, int64_t, double, std::string>;

struct Setting {
  std::string name;
  std::vector<Scalar> items;  // one, unless it is a list or has no value
  Node written;               // in its plainest spelling; null if it has no value or must stay secret
  Origin origin;
};

// The values of one mapping. A key that was refused holds its default, so that checking can go on.
class Options {
 public:
  Options() = default;
  explicit Options(std::vector<Setting> settings) : settings_(std::move(settings)) {}

  // These throw std::logic_error for a name that was not described.
  const Setting& operator[](std::string_view name) const;
  bool has(std::string_view name) const { return !(*this)[name].items.empty(); }
  int64_t integer(std::string_view name) const { return get<int64_t>(name); }
  double number(std::string_view name) const { return get<double>(name); }
  bool flag(std::string_view name) const { return get<bool>(name); }
  const std::string& text(std::string_view name) const { return get<std::string>(name); }
  std::vector<double> numbers(std::string_view name) const;
  Names texts(std::string_view name) const;

  // Nothing if it has no value, or is a word such as `auto`.
  std::optional<int64_t> integer_if_given(std::string_view name) const;

  // A mapping that reads back as these values, but for secrets.
  Node written() const;

 private:
  template <class T>
  const T& get(std::string_view name) const {
    return std::get<T>((*this)[name].items.at(0));
  }

  std::vector<Setting> settings_;
};

// What the keys of one mapping are read against.
struct Section {
  std::string path;  // such as "plugins.checkpoint"; empty at the top
  std::vector<Key> keys;
  Names read_elsewhere{};  // further keys that may stand in it
  Names other_paths{};     // whole keys of other sections, to suggest for a misplaced one
};

// `node` is a mapping, or null for all defaults.
Options read_section(const Section& section, const Node& node, Problems& problems);

// The key's default as a node.
Node node_from_text(const Key& key, const std::string& text);

// true, yes, on and their opposites, in any case.
std::optional<bool> parse_bool(std::string_view text);

// Finite numbers only: 1e-4, .5, +3, 1_000.
std::optional<double> parse_number(std::string_view text);

}  // namespace core

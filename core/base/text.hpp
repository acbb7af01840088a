// The wording of messages: names, lists, suggestions, and text from users made safe to show.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace core {

using Names = std::vector<std::string>;

// Control characters, those that change the direction of text, and bytes that are not UTF-8 become escapes such as \x1b
// and \u202e, so that no file can steer the terminal or reorder a message.
std::string printable(std::string_view text);

// The same for a JSON text, whose values stay as they are.
std::string printable_json(std::string_view json);

// For a line of a file that programs read. Only ASCII's control characters become escapes.
std::string on_one_line(std::string_view text);

// Whether it is well-formed UTF-8 without control characters, tabs and newlines aside. Only such text can be written to
// YAML and JSON and read back the same.
bool is_plain_text(std::string_view text);

// In single quotes, and cut short if it is long.
std::string in_quotes(std::string_view text);

// As one word of a shell command.
std::string shell_word(std::string_view text);

// "a, b, c". Past `most` names it says how many more there are.
std::string listed(const Names& names, size_t most = 24);

// "1 problem", "2 problems".
std::string counted(long long count, std::string_view noun);

// The items of "a, b", without the spaces around them. Blank text has none.
Names split_commas(std::string_view text);

// The candidate that `name` is most likely a misspelling of.
std::optional<std::string> closest(std::string_view name, const Names& candidates);

// Notes for a problem: "closest: NAME" if there is one.
Names closest_note(std::string_view name, const Names& candidates);

// Whether `name` has 1 to 64 characters, all of them letters, digits, `_` or among `extra`.
bool is_name(std::string_view name, std::string_view extra = "");

template <class Range, class Name>
Names names_of(const Range& items, Name name) {
  Names names;
  for (const auto& item : items) names.emplace_back(item.*name);
  return names;
}

template <class Map>
Names keys_of(const Map& map) {
  return names_of(map, &Map::value_type::first);
}

}  // namespace core

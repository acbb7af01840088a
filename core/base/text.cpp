#include "core/base/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/locale/utf.hpp>
#include <cctype>
#include <numeric>

namespace core {
namespace {

bool is_word_letter(char letter, std::string_view extra) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' ||
         extra.find(letter) != std::string_view::npos;
}

// Edits are insertions, deletions, replacements and swaps of neighbours. Case costs nothing.
size_t edit_distance(std::string_view a, std::string_view b) {
  const auto same = [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); };
  std::vector<size_t> older(b.size() + 1);
  std::vector<size_t> previous(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, previous[j - 1] + (same(a[i - 1], b[j - 1]) ? 0 : 1)});
      if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1])) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

namespace utf = boost::locale::utf;

// Beyond ASCII: the C1 controls, the marks, embeddings and isolates of direction, and the line separators.
bool steers_display(utf::code_point code) {
  return (code >= 0x80 && code < 0xa0) || code == 0x061c || code == 0x200e || code == 0x200f ||
         (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x206f);
}

std::string escaped_beyond_ascii(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    auto end = text.begin();
    const utf::code_point code = utf::utf_traits<char>::decode(end, text.end());
    const bool is_sound = code != utf::illegal && code != utf::incomplete;
    const size_t size = is_sound ? static_cast<size_t>(end - text.begin()) : 1;
    if (!is_sound) {
      safe += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    } else if (steers_display(code)) {
      safe += fmt::format("\\u{:04x}", code);
    } else {
      safe += text.substr(0, size);
    }
    text.remove_prefix(size);
  }
  return safe;
}

}  // namespace

std::string printable(std::string_view text) { return escaped_beyond_ascii(on_one_line(text)); }

// JSON has escaped the rest of ASCII's control characters already.
std::string printable_json(std::string_view json) {
  std::string safe;
  for (const char letter : escaped_beyond_ascii(json)) safe += letter == '\x7f' ? "\\u007f" : std::string(1, letter);
  return safe;
}

std::string on_one_line(std::string_view text) {
  std::string safe;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (code < 0x20 || code == 0x7f) {
      safe += fmt::format("\\x{:02x}", code);
    } else {
      safe += letter;
    }
  }
  return safe;
}

bool is_plain_text(std::string_view text) {
  for (auto at = text.begin(); at != text.end();) {
    const utf::code_point code = utf::utf_traits<char>::decode(at, text.end());
    const bool is_control = (code < 0x20 && code != '\t' && code != '\n') || (code >= 0x7f && code < 0xa0);
    const bool is_noncharacter = (code >= 0xfdd0 && code <= 0xfdef) || (code & 0xfffe) == 0xfffe;
    if (code == utf::illegal || code == utf::incomplete || is_control || is_noncharacter) return false;
  }
  return true;
}

std::string in_quotes(std::string_view text) {
  constexpr size_t kMost = 200;
  if (text.size() <= kMost) return fmt::format("'{}'", text);
  size_t end = kMost;
  while (end > kMost - 3 && utf::utf_traits<char>::is_trail(text[end])) --end;
  return fmt::format("'{}...'", text.substr(0, end));
}

std::string shell_word(std::string_view text) {
  if (!text.empty() && std::ranges::all_of(text, [](char letter) { return is_word_letter(letter, "-./=:,+@"); })) {
    return std::string(text);
  }
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? "'\\''" : std::string(1, letter);
  return word + "'";
}

std::string listed(const Names& names, size_t most) {
  std::string text = names.empty() ? "none" : "";
  for (size_t i = 0; i < std::min(names.size(), most); ++i) text += (i > 0 ? ", " : "") + names[i];
  return names.size() > most ? fmt::format("{} and {} more", text, names.size() - most) : text;
}

std::string counted(long long count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

Names split_commas(std::string_view text) {
  Names items;
  while (!text.empty()) {
    const std::string_view item = text.substr(0, text.find(','));
    text.remove_prefix(std::min(text.size(), item.size() + 1));
    const size_t first = item.find_first_not_of(' ');
    if (first != std::string_view::npos) items.emplace_back(item.substr(first, item.find_last_not_of(' ') - first + 1));
  }
  return items;
}

std::optional<std::string> closest(std::string_view name, const Names& candidates) {
  std::optional<std::string> best;
  if (name.size() > 200) return best;
  size_t least = std::max<size_t>(1, name.size() / 3) + 1;
  for (const std::string& candidate : candidates) {
    if (candidate.size() > name.size() + least || name.size() > candidate.size() + least) continue;
    const size_t distance = edit_distance(name, candidate);
    if (distance < least) {
      least = distance;
      best = candidate;
    }
  }
  // `batch` for `batch_size` is many edits, but an easy guess.
  for (const std::string& candidate : candidates) {
    const bool abbreviates = name.size() >= 4 && candidate.find(name) != std::string::npos;
    if (!best && abbreviates) best = candidate;
  }
  return best;
}

Names closest_note(std::string_view name, const Names& candidates) {
  const std::optional<std::string> best = closest(name, candidates);
  return best ? Names{"closest: " + *best} : Names{};
}

bool is_name(std::string_view name, std::string_view extra) {
  return !name.empty() && name.size() <= 64 &&
         std::ranges::all_of(name, [&](char letter) { return is_word_letter(letter, extra); });
}

}  // namespace core

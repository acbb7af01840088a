// Lengths of time as people write them.
#pragma once

#include <charconv>
#include <cmath>
#include <optional>
#include <string_view>
#include <utility>

// Takes a number that is not negative from the front of `text`, and the spaces after it.
inline std::optional<double> take_number(std::string_view& text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  if (error != std::errc() || !std::isfinite(number) || std::signbit(number)) return std::nullopt;
  text.remove_prefix(static_cast<size_t>(end - text.data()));
  while (text.starts_with(' ')) text.remove_prefix(1);
  return number;
}

// Slurm's [D-]HH:MM:SS.
inline std::optional<double> clock_seconds(std::string_view text) {
  constexpr std::pair<std::string_view, double> kFields[] = {{"-", 86400}, {":", 3600}, {":", 60}, {"", 1}};
  const bool has_days = text.find('-') != std::string_view::npos;
  double seconds = 0;
  for (const auto& [mark, unit] : kFields) {
    if (mark == "-" && !has_days) continue;
    const std::optional<double> number = take_number(text);
    if (!number || !text.starts_with(mark)) return std::nullopt;
    text.remove_prefix(mark.size());
    seconds += *number * unit;
  }
  return text.empty() ? std::optional(seconds) : std::nullopt;
}

// Seconds in one `word`, which may be cut short, as in "h" and "min". 0 if it is no unit.
inline double unit_seconds(std::string_view word) {
  constexpr std::pair<std::string_view, double> kUnits[] = {
      {"seconds", 1}, {"secs", 1}, {"minutes", 60}, {"mins", 60}, {"hours", 3600}, {"hrs", 3600}, {"days", 86400}};
  for (const auto& [name, seconds] : kUnits) {
    if (!word.empty() && name.starts_with(word)) return seconds;
  }
  return 0;
}

// Reads 90s, 1h30m, 1.5 hours, 04:00:00 and 2-00:00:00. It refuses 30 and 4:00, which mean minutes to Slurm and
// seconds or hours to others.
inline std::optional<double> parse_seconds(std::string_view text) {
  if (text.find(':') != std::string_view::npos) return clock_seconds(text);
  if (text == "0") return 0;
  double seconds = 0;
  do {
    const std::optional<double> number = take_number(text);
    const std::string_view word = text.substr(0, text.find_first_of("0123456789. "));
    if (!number || unit_seconds(word) == 0) return std::nullopt;
    seconds += *number * unit_seconds(word);
    text.remove_prefix(word.size());
    while (text.starts_with(' ')) text.remove_prefix(1);
  } while (!text.empty());
  return seconds;
}

#include "core/data/sources/file_pattern.hpp"

#include <fmt/format.h>
#include <glob.h>

#include <algorithm>
#include <charconv>

#include "core/data/sources/source.hpp"

namespace core {
namespace {

constexpr size_t kMaxFilesInPattern = 1'000'000;
constexpr int64_t kMaxBraces = 32;

class BraceExpander {
 public:
  explicit BraceExpander(const std::string& pattern) : pattern_(pattern) {
    if (std::ranges::count(pattern, '{') > kMaxBraces)
      refuse_file(pattern, fmt::format("is past the limit of {} pairs of braces", kMaxBraces), "shorten the pattern");
  }

  // Braces that hold neither a range nor a comma are letters like any other.
  Names expand(std::string_view text) {
    Names all = {""};
    for (size_t at = 0; at < text.size();) {
      const size_t close = text[at] == '{' ? end_of_item(text, at + 1, "}") : std::string_view::npos;
      Names choices = close < text.size() ? choices_in(text.substr(at + 1, close - at - 1)) : Names{};
      const size_t end = choices.empty() ? std::min(text.size(), text.find('{', at + 1)) : close + 1;
      if (choices.empty()) choices = {std::string(text.substr(at, end - at))};
      check(all.size() * choices.size());
      Names longer;
      for (const std::string& start : all) {
        for (const std::string& choice : choices) longer.push_back(start + choice);
      }
      all = std::move(longer);
      at = end;
    }
    return all;
  }

  bool has_range() const { return has_range_; }

 private:
  // The first of the marks that is within no further braces, or the text's size.
  static size_t end_of_item(std::string_view text, size_t at, std::string_view marks) {
    for (int depth = 0; at < text.size() && (depth > 0 || marks.find(text[at]) == std::string_view::npos); ++at)
      depth += text[at] == '{' ? 1 : text[at] == '}' ? -1 : 0;
    return at;
  }

  void check(size_t count) const {
    if (count == 0 || count > kMaxFilesInPattern)
      refuse_file(pattern_, fmt::format("has a range that falls, or is past the limit of {} files", kMaxFilesInPattern),
                  "correct the range");
  }

  Names choices_in(std::string_view inside) {
    if (end_of_item(inside, 0, ",") == inside.size()) return numbers_in(inside);
    Names choices;
    for (size_t at = 0, end = 0; at <= inside.size(); at = end + 1) {
      end = end_of_item(inside, at, ",");
      std::ranges::move(expand(inside.substr(at, end - at)), std::back_inserter(choices));
      check(choices.size());
    }
    return choices;
  }

  Names numbers_in(std::string_view inside) {
    uint32_t first = 0;
    uint32_t last = 0;
    const auto [dots, first_error] = std::from_chars(inside.begin(), inside.end(), first);
    if (first_error != std::errc() || !std::string_view(dots, inside.end()).starts_with("..")) return {};
    const auto [end, last_error] = std::from_chars(dots + 2, inside.end(), last);
    if (last_error != std::errc() || end != inside.end()) return {};
    check(last < first ? 0 : size_t{last} - first + 1);
    has_range_ = true;
    Names numbers;
    for (uint64_t number = first; number <= last; ++number)
      numbers.push_back(fmt::format("{:0{}}", number, dots - inside.begin()));
    return numbers;
  }

  const std::string& pattern_;
  bool has_range_ = false;
};

std::vector<fs::path> matches_of(const std::string& pattern, int flags) {
  glob_t found{};
  std::vector<fs::path> paths;
  if (glob(pattern.c_str(), flags | GLOB_NOSORT, nullptr, &found) == 0)
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  std::ranges::sort(paths);
  return paths;
}

}  // namespace

Names expand_braces(const std::string& pattern) {
  BraceExpander expander(pattern);
  Names names = expander.expand(pattern);
  if (!expander.has_range()) std::ranges::sort(names);
  return names;
}

bool has_wildcard(std::string_view pattern) { return pattern.find_first_of("*?[") != std::string_view::npos; }

Names choices_without_files(const std::string& pattern) {
  BraceExpander expander(pattern);
  Names choices = expander.expand(pattern);
  // As in *.{tar,tgz}, a choice with a wildcard is often there just in case.
  std::erase_if(choices, [&](const std::string& choice) {
    return expander.has_range() || !matches_of(choice, 0).empty() || fs::path(choice).stem().string().ends_with('*');
  });
  return choices;
}

std::vector<fs::path> expand_pattern(const std::string& pattern) {
  // A folder that exists is no pattern, whatever its name.
  fs::path folder = fs::path(pattern).parent_path();
  while (folder.has_relative_path() && !first_existing({folder})) folder = folder.parent_path();
  BraceExpander expander(pattern);
  const Names names = expander.expand(std::string_view(pattern).substr(folder.native().size()));
  if (!expander.has_range()) return matches_of(pattern, GLOB_BRACE);
  std::vector<fs::path> paths;
  for (const std::string& name : names) {
    const std::string path = folder.string() + name;
    const bool is_plain = !has_wildcard(name) || first_existing({path});
    std::ranges::move(is_plain ? std::vector<fs::path>{path} : matches_of(path, GLOB_NOCHECK),
                      std::back_inserter(paths));
  }
  return paths;
}

}  // namespace core

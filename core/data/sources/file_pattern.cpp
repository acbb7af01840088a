#include "core/data/sources/file_pattern.hpp"

#include <fmt/format.h>
#include <glob.h>

#include <algorithm>
#include <charconv>

#include "core/data/sources/source.hpp"

namespace core {
namespace {

constexpr uint32_t kMaxFilesInRange = 1'000'000;

// Nothing if the text has no range.
std::vector<fs::path> expand_range(const std::string& text) {
  const size_t open = text.rfind('{');
  if (open == std::string::npos) return {};
  const char* const end = text.data() + text.size();
  uint32_t first = 0;
  uint32_t last = 0;
  const auto [dots, first_error] = std::from_chars(&text[open + 1], end, first);
  if (first_error != std::errc() || !std::string_view(dots).starts_with("..")) return {};
  const auto [close, last_error] = std::from_chars(dots + 2, end, last);
  if (last_error != std::errc() || *close != '}') return {};
  if (last < first || last - first >= kMaxFilesInRange)
    refuse_file(text, fmt::format("has a range that falls, or is past the limit of {} files", kMaxFilesInRange),
                "correct the range");
  std::vector<fs::path> paths;
  for (uint64_t number = first; number <= last; ++number)
    paths.emplace_back(fmt::format("{}{:0{}}{}", text.substr(0, open), number, dots - &text[open + 1], close + 1));
  return paths;
}

}  // namespace

std::vector<fs::path> expand_pattern(const std::string& pattern) {
  if (std::vector<fs::path> paths = expand_range(pattern); !paths.empty()) return paths;
  glob_t found{};
  std::vector<fs::path> paths;
  if (glob(pattern.c_str(), GLOB_BRACE | GLOB_NOSORT, nullptr, &found) == 0)
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  std::ranges::sort(paths);
  return paths;
}

}  // namespace core

#include "core/http/hub_settings.hpp"

#include <algorithm>
#include <fstream>

#include "core/base/environment.hpp"

namespace core {

bool is_plain_part(std::string_view part) {
  constexpr size_t kMostLetters = 96;
  return !part.empty() && part.size() <= kMostLetters && part.front() != '.' &&
         std::ranges::all_of(part, [](char letter) { return is_name({&letter, 1}, ".-"); });
}

fs::path hub_home() {
  return resolve_path(variable_or("HF_HOME", variable_or("XDG_CACHE_HOME", "~/.cache") + "/huggingface"), {});
}

std::string first_word_in(const fs::path& file) {
  std::string word;
  std::ifstream(file) >> word;
  return word;
}

std::string hub_endpoint() {
  const std::string endpoint = variable_or("HF_ENDPOINT", "https://huggingface.co");
  return endpoint.substr(0, endpoint.find_last_not_of('/') + 1);
}

Names hub_headers() {
  Names headers = {"Accept-Encoding: identity"};
  const std::string token = variable_or("HF_TOKEN", first_word_in(variable_or("HF_TOKEN_PATH", hub_home() / "token")));
  if (!token.empty()) headers.push_back("Authorization: Bearer " + token.substr(0, token.find_first_of("\r\n")));
  return headers;
}

bool is_hub_offline() {
  const Names yes = {"1", "ON", "YES", "TRUE", "on", "yes", "true", "True"};
  return std::ranges::count(yes, variable_or("HF_HUB_OFFLINE", "")) > 0;
}

}  // namespace core

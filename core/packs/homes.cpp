#include "core/packs/homes.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/base/install_paths.hpp"
#include "core/base/problems.hpp"

namespace core::packs {
namespace {

std::optional<fs::path> find_user_home() {
  for (const auto& [variable, below] :
       {std::pair{"SSLRUN_HOME", "."}, {"XDG_DATA_HOME", "ssl-run"}, {"HOME", ".local/share/ssl-run"}}) {
    const char* value = std::getenv(variable);
    if (value != nullptr && *value != '\0') return resolve_path(below, resolve_path(value, {}));
  }
  return std::nullopt;
}

}  // namespace

fs::path user_home() {
  if (const std::optional<fs::path> home = find_user_home()) return *home;
  throw Refusal(Problem{"neither HOME nor SSLRUN_HOME is set", "set SSLRUN_HOME to a folder for keys and packs"});
}

std::vector<fs::path> all_homes() {
  std::vector<fs::path> homes = {"/etc/ssl-run"};
  const auto add = [&](const fs::path& home) {
    if (std::ranges::count(homes, home) == 0) homes.push_back(home);
  };
  add(install_root() / "etc/ssl-run");
  // A container often has a HOME that its user may not enter. What a user cannot read, they could as well have removed.
  std::error_code closed;
  if (const std::optional<fs::path> home = find_user_home(); home && fs::is_directory(*home, closed)) add(*home);
  return homes;
}

}  // namespace core::packs

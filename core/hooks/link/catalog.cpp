#include "core/hooks/link/catalog.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "core/base/install_paths.hpp"
#include "core/hooks/native/elf.hpp"
#include "core/hooks/python/python_hook.hpp"

namespace core {
namespace {

fs::path stock_folder() { return install_root() / "lib/sslrun/plugins"; }

std::map<std::string, fs::path> list_files() {
  std::vector<fs::path> folders;
  const char* variable = std::getenv("SSLRUN_PLUGIN_PATH");
  std::istringstream list(variable == nullptr ? "" : variable);
  for (std::string folder; std::getline(list, folder, ':');) {
    if (!folder.empty()) folders.push_back(resolve_path(folder, {}));
  }
  folders.push_back(stock_folder());

  std::map<std::string, fs::path> files;
  for (const fs::path& folder : folders) {
    std::map<std::string, fs::path> prefixed;
    std::error_code unreadable;
    for (const fs::path& path : fs::directory_iterator(folder, unreadable)) {
      const std::string name = path.stem();
      if (name.starts_with('.')) continue;
      // A folder of hooks may hold other scripts, so only the stock ones are found by their names.
      if (path.extension() == ".py" && folder == stock_folder() && !name.starts_with('_')) files.emplace(name, path);
      if (path.extension() != ".so") continue;
      files.emplace(name, path);
      if (name.starts_with("lib")) prefixed.emplace(name.substr(3), path);
    }
    files.merge(prefixed);
  }
  return files;
}

const std::map<std::string, fs::path>& files_by_name() {
  static const std::map<std::string, fs::path> files = list_files();
  return files;
}

HookFile read_hook(const fs::path& reference, const Origin& origin) {
  const size_t colon = reference.string().rfind(".py:");
  const bool names_a_class = colon != std::string::npos && is_name(reference.string().substr(colon + 4), "-");
  const fs::path path = names_a_class ? reference.string().substr(0, colon + 3) : reference.string();
  const std::string subject = origin.prefix() + "hook file " + shown(path);
  try {
    const MappedFile file(path);
    if (path.extension() == ".py") {
      HookFile hook =
          read_python_hook(path, file.bytes(), names_a_class ? reference.string().substr(colon + 4) : "", subject);
      hook.is_stock = path.parent_path() == stock_folder();
      return hook;
    }
    const std::string_view text = find_manifest(file.bytes(), subject);
    Manifest manifest = parse_manifest(text, subject);
    return {path, path.parent_path() == stock_folder(), std::string(text), std::move(manifest)};
  } catch (const FileError& error) {
    Names beside;
    std::error_code absent;
    for (const fs::path& file : fs::directory_iterator(path.parent_path(), absent)) {
      if ((file.extension() == ".so" || file.extension() == ".py") && file != path) beside.push_back(file.filename());
    }
    throw Refusal(Problem{origin.prefix() + error.what(),
                          path.extension() == ".py" ? "correct its path" : "build the hook, or correct its path",
                          closest_note(path.filename().string(), beside)});
  }
}

}  // namespace

bool is_hook_path(std::string_view text) { return text.find_first_of("/.") != std::string::npos; }

HookFile find_hook(const std::string& text, const Origin& origin, const Names& packs) {
  if (is_hook_path(text)) return read_hook(resolve_path(text, origin.folder()), origin);
  if (files_by_name().contains(text)) return read_hook(files_by_name().at(text), origin);
  if (std::ranges::count(packs, text) > 0) {
    throw Refusal(Problem{fmt::format("{}{} is a pack, expected a hook", origin.prefix(), in_quotes(text)),
                          fmt::format("write packs: [{}], and each of its hooks under plugins by its own name", text)});
  }
  const Names known = keys_of(files_by_name());
  Names meant = known;
  meant.insert(meant.end(), packs.begin(), packs.end());
  throw Refusal(Problem{
      fmt::format("{}there is no hook named {}; known hooks: {}", origin.prefix(), in_quotes(text), listed(known)),
      "correct the name, give the path of its .so or .py, or add its folder to SSLRUN_PLUGIN_PATH; for a pack, run "
      "ssl-run "
      "pack install",
      closest_note(text, meant)});
}

bool is_hook_name(const std::string& name) { return files_by_name().contains(name); }

HookFile find_stock_hook(const std::string& name, const Origin& origin) {
  for (const char* extension : {".so", ".py"}) {
    const fs::path path = stock_folder() / (name + extension);
    if (std::error_code absent; fs::exists(path, absent)) return read_hook(path, origin);
  }
  throw Refusal(Problem{fmt::format("{}there is no stock hook named {}", origin.prefix(), in_quotes(name)),
                        "correct the name, or write PACK/HOOK", closest_note(name, keys_of(files_by_name()))});
}

std::vector<HookFile> known_hooks(Problems& problems, bool with_python) {
  std::vector<HookFile> hooks;
  for (const auto& [name, path] : files_by_name()) {
    if (!with_python && path.extension() == ".py") continue;
    const auto shorter = name.starts_with("lib") ? files_by_name().find(name.substr(3)) : files_by_name().end();
    if (shorter != files_by_name().end() && shorter->second == path) continue;
    collect(problems, [&, file = path] { hooks.push_back(read_hook(file, {})); });
  }
  return hooks;
}

}  // namespace core

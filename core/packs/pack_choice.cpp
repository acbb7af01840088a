#include "core/packs/pack_choice.hpp"

#include <fmt/format.h>

#include "core/hooks/link/catalog.hpp"
#include "core/packs/source.hpp"
#include "core/packs/store.hpp"

namespace core::packs {
namespace {

fs::file_type type_of(const std::string& text, const Origin& origin) {
  std::error_code absent;
  return fs::status(resolve_path(text, origin.folder()), absent).type();
}

// Whether the text can be nothing but a pack.
bool is_plainly_a_pack(const std::string& text, const Origin& origin) {
  const std::string last = text.substr(text.rfind('/') + 1);
  const size_t at = text.find('@');
  const bool has_version = last == text && at != std::string::npos && is_pack_name(text.substr(0, at));
  return (has_version && !text.ends_with(".so")) || last.find("@sha256:") != std::string::npos ||
         is_archive_name(text) || text.find("://") != std::string::npos ||
         (is_hook_path(text) && type_of(text + "/" + kIndexFile, origin) != fs::file_type::not_found);
}

// Installing a pack never changes what the name of a stock hook means, and a loose hook never hides a pack.
bool is_bare_pack(const std::string& name, const Origin& origin) {
  if (!is_pack_name(name) || !is_installed(name)) return false;
  if (!is_hook_name(name)) return true;
  const HookFile hook = find_hook(name, origin);
  if (hook.is_stock) return false;
  throw Refusal(Problem{fmt::format("{}{} is both a pack and the hook {}", origin.prefix(), name, shown(hook.path)),
                        fmt::format("write {}@VERSION, or the hook's path", name)});
}

// `team/audit` is a file only if there is one, and no such pack.
std::optional<PackChoice> as_hook_of_pack(const std::string& text, const Origin& origin) {
  const size_t slash = text.rfind('/');
  if (slash == std::string::npos || slash == 0 || !is_name(text.substr(slash + 1), "-")) return std::nullopt;
  const std::string pack = text.substr(0, slash);
  const bool is_pack = is_pack_name(pack) ? is_installed(pack) || type_of(text, origin) != fs::file_type::regular
                                          : is_plainly_a_pack(pack, origin);
  return is_pack ? std::optional(PackChoice{parse_reference(pack, origin), text.substr(slash + 1)}) : std::nullopt;
}

}  // namespace

std::optional<PackChoice> choice_of(const Mention& mention) {
  const std::string& text = mention.text;
  const Origin& origin = mention.origin;
  if (mention.of != Mention::kPack && !is_plainly_a_pack(text, origin)) {
    if (std::optional<PackChoice> one = as_hook_of_pack(text, origin)) return one;
    const bool is_pack = is_hook_path(text)
                             ? mention.of == Mention::kEither && !text.ends_with(".so") &&
                                   type_of(text, origin) == fs::file_type::directory
                             : (mention.of == Mention::kEither || !is_hook_name(text)) && is_bare_pack(text, origin);
    if (!is_pack) return std::nullopt;
  }
  if (mention.of == Mention::kHook) {
    throw Refusal(Problem{fmt::format("{}{} is a whole pack, expected one hook", origin.prefix(), in_quotes(text)),
                          fmt::format("write {}/HOOK; ssl-run inspect lists its hooks", text)});
  }
  return PackChoice{parse_reference(text, origin)};
}

}  // namespace core::packs

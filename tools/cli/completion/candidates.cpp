#include "tools/cli/completion/candidates.hpp"

#include <algorithm>
#include <set>
#include <sstream>

#include "core/config/key_list.hpp"
#include "core/hooks/link/catalog.hpp"
#include "core/packs/store.hpp"
#include "tools/cli/commands.hpp"

namespace cli {
namespace {

namespace fs = core::fs;
using core::Names;

Names split(const std::string& text, char between) {
  Names parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, between);) parts.push_back(part);
  return parts;
}

std::map<std::string, core::Manifest> hooks_by_name() {
  core::Problems strays;
  std::map<std::string, core::Manifest> hooks;
  for (core::HookFile& file : core::known_hooks(strays, /*with_python=*/true)) {
    const std::string stem = file.path.stem();
    hooks.emplace(stem.starts_with("lib") ? stem.substr(3) : stem, std::move(file.manifest));
  }
  return hooks;
}

std::vector<core::ListedKey> keys_to_set() {
  std::vector<core::ListedKey> keys = core::every_key();
  // These have a pattern, or a place in a list, in their path.
  std::erase_if(keys, [](const core::ListedKey& each) { return each.path.find('*') != std::string::npos; });
  for (const auto& [name, manifest] : hooks_by_name()) {
    const std::string path = "plugins." + name;
    for (const core::Key& key : manifest.keys()) keys.push_back({path + "." + key.name, key});
    for (const core::Key& key : core::wiring_keys(manifest)) keys.push_back({path + ".wiring." + key.name, key});
  }
  return keys;
}

// What follows the command's name in its usage, flags and their values aside: "RUN|CONFIG".
std::string subject_of(const Command& command) {
  const Names words = split(command.usage, ' ');
  for (size_t i = 0; i < words.size(); i += 2) {
    std::string word = words[i];
    std::erase_if(word, [](char letter) { return letter == '[' || letter == ']'; });
    if (word.ends_with("...")) word.resize(word.size() - 3);
    if (word.starts_with("--")) continue;
    return word.starts_with("HOOK") || word == "PACK" ? word + "|FILE.so|FILE.py" : word;
  }
  return "";
}

// The word is read from left to right, and each offer is for what is left of it.
class Offers {
 public:
  explicit Offers(std::string word) : rest_(std::move(word)) {}

  Names all() const { return {found_.begin(), found_.end()}; }
  const std::string& rest() const { return rest_; }

  // Passes over the rest up to and including this place, if it is one.
  void pass(size_t place) {
    passed_ += rest_.substr(0, place + 1);
    rest_.erase(0, place + 1);
  }

  void add(const std::string& text) {
    if (text.starts_with(rest_) && core::printable(text) == text) found_.insert(passed_ + text);
  }

  // `usage` is as --help shows it: alternatives parted by `|`, in which capitals stand for something.
  void add_kinds(const std::string& usage) {
    for (const std::string& kind : split(usage, '|')) add_kind(kind);
  }

  void add_value(const Flag& flag) {
    static const std::map<std::string, std::string> lists = {{"plugins", "HOOK|PACK|FILE.so|FILE.py"}, {"for", "PACK"}};
    if (flag.value != std::string_view("A,B")) return add_kinds(flag.value);
    pass(rest_.rfind(','));
    add_kinds(lists.contains(flag.name) ? lists.at(flag.name) : "HOOK");
  }

 private:
  void add_kind(const std::string& kind) {
    if (kind == "KEY=VALUE") {
      add_assignments();
    } else if (kind == "CONFIG") {
      add_paths({".yaml", ".yml"});
    } else if (kind == "DIR" || kind == "RUN") {
      add_paths({});
    } else if (kind == "FILE" || kind == "PATH" || kind == "TAR") {
      add_paths({""});
    } else if (const size_t dot = kind.find('.'); dot != std::string::npos) {
      add_paths({kind.substr(dot)});
    } else if (kind == "HOOK") {
      for (const std::string& name : core::keys_of(hooks_by_name())) add(name);
    } else if (kind == "PACK" || kind == "NAME@VERSION") {
      for (const core::packs::Installed& pack : core::packs::list_installed())
        add(rest_.find('@') == std::string::npos && kind == "PACK" ? pack.name : pack.label());
    } else if (kind == "KEY") {
      add_signers();
    } else if (kind.front() >= 'a' && kind.front() <= 'z') {
      add(kind);
    }
  }

  void add_signers() {
    const core::packs::Trust trust = core::packs::Trust::load();
    for (const core::packs::Rules& rules : trust.rules()) {
      for (const core::packs::Signer& signer : rules.signers) add(signer.name);
    }
  }

  // All folders, and the files with one of these endings.
  void add_paths(const Names& endings) {
    const std::string folder = rest_.substr(0, rest_.rfind('/') + 1);
    const std::string stem = rest_.substr(folder.size());
    std::error_code unreadable;
    for (const fs::directory_entry& entry : fs::directory_iterator(core::resolve_path(folder + ".", {}), unreadable)) {
      const std::string name = entry.path().filename();
      if (!name.starts_with(stem) || (stem.empty() && name.starts_with('.'))) continue;
      if (entry.is_directory(unreadable)) {
        add(folder + name + "/");
      } else if (std::ranges::any_of(endings, [&](const std::string& ending) { return name.ends_with(ending); })) {
        add(folder + name);
      }
    }
  }

  // One part of a dotted key at a time, and then its values.
  void add_assignments() {
    const size_t equals = rest_.find('=');
    const std::string path = rest_.substr(0, equals);
    pass(equals);
    for (const core::ListedKey& each : keys_to_set()) {
      if (equals == std::string::npos) {
        const size_t dot = each.path.find('.', path.size());
        add(dot == std::string::npos ? each.path + "=" : each.path.substr(0, dot + 1));
      } else if (each.path == path || each.path == path + ".name") {
        for (const std::string& word : each.key.type == core::Type::kBool ? Names{"true", "false"} : each.key.words)
          add(word);
        if (each.key.type == core::Type::kPath) add_paths({""});
      }
    }
  }

  std::string passed_;
  std::string rest_;
  std::set<std::string> found_;
};

const Flag* flag_with_value(const std::vector<Flag>& flags, const std::string& word) {
  const auto found =
      std::ranges::find_if(flags, [&](const Flag& flag) { return word == std::string("--") + flag.name; });
  return found != flags.end() && found->value != nullptr ? &*found : nullptr;
}

void offer_arguments(const Command& command, const Names& given, Offers& offers) {
  const std::vector<Flag> flags = flags_of(command);
  size_t subjects = 0;
  const Flag* open = nullptr;
  for (const std::string& word : given) {
    if (open == nullptr && !word.starts_with('-')) ++subjects;
    open = open == nullptr ? flag_with_value(flags, word) : nullptr;
  }
  if (const size_t equals = offers.rest().find('='); open == nullptr && equals != std::string::npos) {
    open = flag_with_value(flags, offers.rest().substr(0, equals));
    if (open != nullptr) offers.pass(equals);
  }
  if (open != nullptr) return offers.add_value(*open);
  if (subjects < command.most_subjects && !offers.rest().starts_with('-')) return offers.add_kinds(subject_of(command));
  for (const Flag& flag : flags) offers.add(std::string("--") + flag.name);
}

}  // namespace

Names candidates(const Names& before, const std::string& word) {
  Offers offers(word);
  const Command* command = &commands().front();
  ptrdiff_t name_words = 0;
  for (const Command& each : commands()) {
    const Names name = split(each.name, ' ');
    const auto [in_name, in_line] = std::ranges::mismatch(name, before);
    if (in_name == name.end()) {
      command = &each;
      name_words = std::ssize(name);
    } else if (in_line == before.end()) {
      offers.add(*in_name);
      if (!before.empty()) command = nullptr;
    }
  }
  if (command != nullptr) offer_arguments(*command, {before.begin() + name_words, before.end()}, offers);
  return offers.all();
}

}  // namespace cli

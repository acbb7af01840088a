#include "core/packs/file_finder.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/url.hpp"
#include "core/packs/seal.hpp"
#include "core/packs/spool.hpp"

namespace core::packs {
namespace {

// The source of a value, and the open files that the value names.
struct SourceWithFiles : Source {
  std::vector<std::shared_ptr<const Descriptor>> files{};
};

bool is_relative(const std::string& text) {
  return !text.empty() && !text.starts_with('/') && text != "~" && !text.starts_with("~/");
}

[[noreturn]] void refuse_absent(const Node& value, const Pack& pack, const std::string& name, std::string fix) {
  const Names names = names_of(pack.index.files, &DataEntry::name);
  Names notes = closest_note(name, names);
  notes.push_back("its files: " + listed(names));
  throw Refusal(
      Problem{fmt::format("{}pack {} has no file named {}", value.origin.prefix(), pack.index.label(), in_quotes(name)),
              std::move(fix), notes});
}

std::string read_whole(const Pack& pack, const DataEntry& entry) {
  std::string bytes;
  read_verified(pack, entry, [&](std::string_view part) { bytes += part; });
  return bytes;
}

}  // namespace

void FileFinder::hear(const Node& node, Mention::By by) {
  for (const Node& child : node.children) hear(child, by);
  Problems told_by_locate;
  collect(told_by_locate, [&] {
    const std::optional<FileChoice> choice = file_choice_of(node.text, node.origin);
    if (choice && !choice->has_namesake) resolver_->claim(choice->pack, {node.text, node.origin, Mention::kPack, by});
  });
}

std::optional<ConfigFile> FileFinder::read_config(const Node& name) {
  const std::optional<Found> found = find(name, nullptr);
  if (!found) return std::nullopt;
  const Pack& pack = found->pack;
  const DataEntry* entry = pack.index.find(found->name);
  if (entry == nullptr || !entry->is_config) {
    throw Refusal(
        Problem{fmt::format("{}{} is packed as data, expected a config", name.origin.prefix(), found->label()),
                "name one of its configs, or have it packed with --config",
                {"its configs: " + listed(pack.index.names_of_files(true))}});
  }
  const fs::path folder = fs::path(entry->name).parent_path();
  const auto source = std::make_shared<const Source>(found->label(), pack.place / kDataFolder / folder);
  packed_configs_.emplace(source, PackFolder{&pack, folder});
  used_.emplace(pack.index.name, &pack);
  return ConfigFile{source, read_whole(pack, *entry)};
}

std::optional<LocatedPath> FileFinder::locate(const Node& value, Handover handover, Problems& problems,
                                              const PackFolder* start) {
  LocatedPath located{value, value};
  const auto item_of = [](Node& node, size_t i) -> Node& { return node.is_list() ? node.children[i] : node; };
  const auto source = std::make_shared<SourceWithFiles>();
  Names labels;
  const bool is_sound = collect(problems, [&] {
    for (size_t i = 0; i < (value.is_list() ? value.children.size() : 1); ++i) {
      Node& item = item_of(located.readable, i);
      const std::optional<Found> found = find(item, start);
      if (!found) continue;
      const DataEntry* entry = found->pack.index.find(found->name);
      item.text = entry != nullptr && handover == Handover::kOpenFile
                      ? path_of_open(*source->files.emplace_back(open(found->pack, *entry)))
                      : path_of(*found, item.origin);
      item_of(located.pinned, i).text = resolver_->pinned(found->pack) + "/" + found->name;
      labels.push_back(found->label());
      used_.emplace(found->pack.index.name, &found->pack);
    }
  });
  if (!is_sound) return LocatedPath{value, {}};
  if (labels.empty()) return std::nullopt;
  // /proc/self/fd/N would tell nothing in a message, so the start of each says which file it is.
  source->name = value.origin.prefix() + listed(labels);
  located.readable.origin = {source};
  return located;
}

std::optional<FileFinder::Found> FileFinder::find(const Node& value, const PackFolder* start) {
  if (const auto config = packed_configs_.find(value.origin.source); config != packed_configs_.end())
    start = &config->second;
  if (is_remote(value.text) || is_named_data(value.text)) return std::nullopt;
  const std::optional<FileChoice> choice = file_choice_of(value.text, value.origin);
  if (start == nullptr || !is_relative(value.text)) return choice ? find_named(value, *choice) : std::nullopt;

  const std::string name = name_in_pack(start->folder, value.text);
  if (start->pack->index.holds(name)) return Found{*start->pack, name};
  if (choice && choice->pack.path.empty()) {
    if (std::optional<Found> other = find_named(value, *choice)) return other;
  }
  refuse_absent(value, *start->pack, name,
                "a relative path in a pack stays inside it, so have the file packed too, or the path made absolute");
}

// Installing a pack never changes what a path means without a word, and a folder never hides a pack's file.
std::optional<FileFinder::Found> FileFinder::find_named(const Node& value, const FileChoice& choice) {
  const bool may_be_a_path = choice.pack.is_bare() || choice.has_namesake;
  if (may_be_a_path && !resolver_->knows(choice.pack.name)) return std::nullopt;
  const fs::path path = resolve_path(value.text, value.origin.folder());
  if (std::error_code absent; fs::exists(path, absent)) {
    bool is_packed = false;
    Problems no_rival;
    collect(no_rival, [&] { is_packed = pack_of(value, choice).index.holds(choice.file); });
    if (!is_packed) return std::nullopt;
    throw Refusal(Problem{
        fmt::format("{}{} is both a pack's file and {}", value.origin.prefix(), in_quotes(value.text), path.string()),
        fmt::format("write {}@VERSION/{} for the pack's, or ./{} for the other", choice.pack.name, choice.file,
                    value.text)});
  }
  const Pack& pack = pack_of(value, choice);
  if (pack.index.holds(choice.file)) return Found{pack, choice.file};
  if (choice.has_namesake || (may_be_a_path && pack.index.files.empty())) return std::nullopt;
  refuse_absent(value, pack, choice.file, "name one of its files, or start the path with ./ if no pack is meant");
}

const Pack& FileFinder::pack_of(const Node& value, const FileChoice& choice) {
  const Mention mention{value.text, value.origin, Mention::kPack};
  resolver_->claim(choice.pack, mention);
  return resolver_->settle(choice.pack, mention);
}

// Its reader could go on to any other file of the pack, so all are verified.
fs::path FileFinder::path_of(const Found& found, const Origin& origin) {
  const Pack& pack = found.pack;
  if (!pack.is_folder) {
    throw Refusal(Problem{fmt::format("{}{} is read by its path, and the pack is a tar, expected a folder",
                                      origin.prefix(), found.label()),
                          "run ssl-run pack install with the tar, and then write " + found.label()});
  }
  for (const DataEntry& entry : pack.index.files) {
    if (entry.size > kMaxSmallFileBytes) open(pack, entry);
  }
  return pack.place / kDataFolder / found.name;
}

std::shared_ptr<const Descriptor> FileFinder::open(const Pack& pack, const DataEntry& entry) {
  std::shared_ptr<const Descriptor>& file = verified_[&entry];
  if (file) return file;
  if (entry.size <= kMaxSmallFileBytes) return file = seal("data", read_whole(pack, entry));
  read_verified(pack, entry, [](std::string_view) {});
  return file = pack.data.at(entry.name);
}

}  // namespace core::packs

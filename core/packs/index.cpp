#include "core/packs/index.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/config/key_kinds.hpp"
#include "core/config/yaml.hpp"
#include "core/packs/reference.hpp"
#include "core/packs/transfer.hpp"

namespace core::packs {
namespace {

Key needed(const char* name, Type type = Type::kText) {
  return {.name = name, .type = type, .fallback = "", .min = 1, .required = true};
}

class IndexReader {
 public:
  explicit IndexReader(Problems& problems) : problems_(problems) {}

  Index read(const Node& root) {
    format_ = parse_number(root["format"].text).value_or(0);
    const bool has_files =
        format_ == 2 || (format_ == 3 && (root.find("files") != nullptr || root.find("configs") != nullptr));
    const bool has_hooks = !has_files || root.find("hooks") != nullptr;
    Section section{
        "", {needed("format", Type::kInt), needed("name"), needed("version"), needed("vetted_by")}, {"hooks"}};
    if (has_hooks)
      section.keys.insert(section.keys.end(),
                          {needed("platform"), needed("abi", Type::kInt), {"glibc", Type::kText, ""}});
    if (has_files) section.read_elsewhere = {"hooks", "configs", "files"};
    const Options top = read_section(section, root, problems_);
    if (!problems_.empty()) return {};
    Index index{top.text("name"), top.text("version"), kAnyPlatform, 0, "", top.text("vetted_by"), {}};
    expect(is_pack_name(index.name), root["name"], kNameRule);
    expect(is_version(index.version), root["version"], kVersionRule);
    if (has_hooks) read_hooks(root, top, index);
    if (has_files) read_files(root, index);
    return index;
  }

 private:
  void read_hooks(const Node& root, const Options& top, Index& index) {
    index.platform = top.text("platform");
    index.abi = top.integer("abi");
    index.glibc = top.text("glibc");
    expect(index.glibc.empty() || is_version(index.glibc), root["glibc"], "a version such as 2.28");
    const Node& hooks = root["hooks"];
    if (!hooks.is_map() || hooks.children.empty() || hooks.children.size() > kMaxHooksInPack) {
      return problems_.push_back(
          {fmt::format("{}hooks is not a mapping of 1 to {} hooks", root.origin.prefix(), kMaxHooksInPack)});
    }
    for (const Node& hook : hooks.children) index.hooks.push_back(read_entry(hook));
  }

  void read_files(const Node& root, Index& index) {
    size_t bytes = 0;
    for (const char* kind : {"configs", "files"}) {
      for (const Node& node : read_mapping(root[kind]).children) {
        DataEntry entry = read_data_entry(node, kind);
        const auto is_above = [&](const DataEntry& other) { return entry.name.starts_with(other.name + "/"); };
        if (index.holds(entry.name) || std::ranges::any_of(index.files, is_above))
          problems_.push_back(
              {fmt::format("{}{} takes the name of another file or folder", node.origin.prefix(), node.key)});
        bytes += static_cast<size_t>(entry.size);
        index.files.push_back(std::move(entry));
      }
    }
    if (index.files.empty() || index.files.size() > kMaxDataFiles || bytes > kMaxDataBytes) {
      problems_.push_back({fmt::format("{}configs and files are not 1 to {} files, of at most {} GiB together",
                                       root.origin.prefix(), kMaxDataFiles, kMaxDataBytes >> 30)});
    }
  }

  DataEntry read_data_entry(const Node& node, const std::string& kind) {
    const bool is_config = kind == "configs";
    Key size = needed("size", Type::kInt);
    size.min = 0;
    size.max = static_cast<double>(is_config ? kMaxConfigBytes : kMaxDataBytes);
    if (!is_file_name(node.key))
      problems_.push_back({fmt::format("{}{} is not a file's name", node.origin.prefix(), in_quotes(node.key))});
    const Options keys = read_section({kind + "." + node.key, {size, needed("digest")}}, node, problems_);
    if (!problems_.empty()) return {node.key, 0, ""};
    expect(is_digest(keys.text("digest")), node["digest"], "sha256: and 64 hexadecimal digits");
    return {node.key, keys.integer("size"), keys.text("digest"), is_config};
  }

  void expect(bool holds, const Node& node, std::string_view what) {
    if (!holds)
      problems_.push_back(
          {fmt::format("{}{} is {}, expected {}", node.origin.prefix(), node.key, node.described(), what)});
  }

  static bool is_plain(const Node& node) {
    return is_plain_text(node.text) && is_plain_text(node.key) && std::ranges::all_of(node.children, is_plain);
  }

  Node read_mapping(const Node& node) {
    expect(node.is_null() || (node.is_map() && is_plain(node)), node, "a mapping of plain text");
    return node.is_map() ? node : Node::map();
  }

  IndexEntry read_entry(const Node& node) {
    Section section{"hooks." + node.key,
                    {needed("version"),
                     needed("size", Type::kInt),
                     needed("digest"),
                     {.name = "libraries", .type = Type::kText, .fallback = "", .is_list = true}},
                    {"options", "vetting"}};
    if (format_ == 3) section.keys.push_back(choice("language", {"native", "python"}));
    if (!is_name(node.key, "-"))
      problems_.push_back({fmt::format("{}{} is not a hook's name", node.origin.prefix(), in_quotes(node.key))});
    const Options keys = read_section(section, node, problems_);
    if (!problems_.empty()) return {};
    expect(is_digest(keys.text("digest")), node["digest"], "sha256: and 64 hexadecimal digits");
    expect(node["options"].find("use") == nullptr, node["options"], "one without use");
    return {node.key,
            keys.text("version"),
            keys.integer("size"),
            keys.text("digest"),
            keys.texts("libraries"),
            read_mapping(node["options"]),
            read_mapping(node["vetting"]),
            node["language"].text == "python"};
  }

  Problems& problems_;
  double format_ = 0;
};

Node to_node(const IndexEntry& entry) {
  Node hook = Node::map();
  hook.set("version", Node::scalar(entry.version));
  if (entry.is_python) hook.set("language", Node::scalar("python"));
  hook.set("size", Node::scalar(std::to_string(entry.size)));
  hook.set("digest", Node::scalar(entry.digest));
  Node& libraries = hook.set("libraries", Node::list());
  for (const std::string& library : entry.libraries) libraries.children.push_back(Node::scalar(library));
  if (!entry.options.children.empty()) hook.set("options", entry.options);
  hook.set("vetting", entry.vetting);
  return hook;
}

Node to_node(const DataEntry& entry) {
  Node file = Node::map();
  file.set("size", Node::scalar(std::to_string(entry.size)));
  file.set("digest", Node::scalar(entry.digest));
  return file;
}

}  // namespace

const DataEntry* Index::find(const std::string& file) const {
  const auto found = std::ranges::find(files, file, &DataEntry::name);
  return found != files.end() ? &*found : nullptr;
}

bool Index::holds(const std::string& path) const {
  return std::ranges::any_of(files, [&](const DataEntry& each) { return (each.name + "/").starts_with(path + "/"); });
}

Names Index::names_of_files(bool configs) const {
  Names names;
  for (const DataEntry& entry : files) {
    if (entry.is_config == configs) names.push_back(entry.name);
  }
  return names;
}

bool is_file_name(const std::string& text) {
  const auto is_part = [](const std::string& part) { return is_name(part, "-+.") && !part.starts_with('.'); };
  return !text.empty() && text.size() <= 255 && text.find("//") == std::string::npos &&
         std::ranges::all_of(fs::path(text), is_part);
}

Index parse_index(const std::string& text, const std::string& subject) {
  Problems problems;
  Node root;
  const auto source = std::make_shared<const Source>(subject, fs::path());
  collect(problems, [&] { root = parse_yaml(text, source, problems); });
  root.origin = {source, 1};
  // Another format may have other keys, so nothing else is held against it.
  if (parse_number(root["format"].text).value_or(0) > kFormat) {
    throw Refusal(Problem{fmt::format("{} has format {}, expected at most {}", subject, root["format"].text, kFormat),
                          "upgrade ssl-run"});
  }
  Index index = problems.empty() ? IndexReader(problems).read(root) : Index{};
  // Nobody should mend a signed file by hand.
  for (Problem& problem : problems) problem.fix = "have its publisher make the pack again, with ssl-run pack build";
  refuse_if_any(problems);
  return index;
}

std::string to_text(const Index& index) {
  Node root = Node::map();
  const char* without_python = index.files.empty() ? "1" : "2";
  root.set("format", Node::scalar(std::ranges::any_of(index.hooks, &IndexEntry::is_python) ? "3" : without_python));
  root.set("name", Node::scalar(index.name));
  root.set("version", Node::scalar(index.version));
  if (!index.hooks.empty()) {
    root.set("platform", Node::scalar(index.platform));
    root.set("abi", Node::scalar(std::to_string(index.abi)));
    if (!index.glibc.empty()) root.set("glibc", Node::scalar(index.glibc));
  }
  root.set("vetted_by", Node::scalar(index.vetted_by));
  Node hooks{.key = "hooks"};
  Node configs{.key = "configs"};
  Node files{.key = "files"};
  for (const IndexEntry& entry : index.hooks) hooks.set(entry.name, to_node(entry));
  for (const DataEntry& entry : index.files) (entry.is_config ? configs : files).set(entry.name, to_node(entry));
  for (const Node& section : {hooks, configs, files}) {
    if (!section.is_null()) root.set(section.key, section);
  }
  return to_yaml(root);
}

std::string this_platform() {
#if defined(__x86_64__)
  return "linux-x86_64";
#elif defined(__aarch64__)
  return "linux-aarch64";
#endif
}

}  // namespace core::packs

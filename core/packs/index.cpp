#include "core/packs/index.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/config/keys.hpp"
#include "core/config/yaml.hpp"
#include "core/packs/reference.hpp"

namespace core::packs {
namespace {

Key needed(const char* name, Type type = Type::kText) {
  return {.name = name, .type = type, .fallback = "", .min = 1, .required = true};
}

class IndexReader {
 public:
  explicit IndexReader(Problems& problems) : problems_(problems) {}

  Index read(const Node& root) {
    const Section section{"",
                          {needed("format", Type::kInt),
                           needed("name"),
                           needed("version"),
                           needed("platform"),
                           needed("abi", Type::kInt),
                           {"glibc", Type::kText, ""},
                           needed("vetted_by")},
                          {"hooks"}};
    const Options top = read_section(section, root, problems_);
    if (!problems_.empty()) return {};
    Index index{top.text("name"),
                top.text("version"),
                top.text("platform"),
                top.integer("abi"),
                top.text("glibc"),
                top.text("vetted_by"),
                {}};
    expect(is_pack_name(index.name), root["name"], kNameRule);
    expect(is_version(index.version), root["version"], kVersionRule);
    expect(index.glibc.empty() || is_version(index.glibc), root["glibc"], "a version such as 2.28");
    const Node& hooks = root["hooks"];
    if (!hooks.is_map() || hooks.children.empty() || hooks.children.size() > kMaxHooksInPack) {
      problems_.push_back(
          {fmt::format("{}hooks is not a mapping of 1 to {} hooks", root.origin.prefix(), kMaxHooksInPack)});
      return {};
    }
    for (const Node& hook : hooks.children) index.hooks.push_back(read_entry(hook));
    return index;
  }

 private:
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
    const Section section{"hooks." + node.key,
                          {needed("version"),
                           needed("size", Type::kInt),
                           needed("digest"),
                           {.name = "libraries", .type = Type::kText, .fallback = "", .is_list = true}},
                          {"options", "vetting"}};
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
            read_mapping(node["vetting"])};
  }

  Problems& problems_;
};

}  // namespace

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
  root.set("format", Node::scalar(std::to_string(kFormat)));
  root.set("name", Node::scalar(index.name));
  root.set("version", Node::scalar(index.version));
  root.set("platform", Node::scalar(index.platform));
  root.set("abi", Node::scalar(std::to_string(index.abi)));
  if (!index.glibc.empty()) root.set("glibc", Node::scalar(index.glibc));
  root.set("vetted_by", Node::scalar(index.vetted_by));
  Node& hooks = root.set("hooks", Node::map());
  for (const IndexEntry& entry : index.hooks) {
    Node& hook = hooks.set(entry.name, Node::map());
    hook.set("version", Node::scalar(entry.version));
    hook.set("size", Node::scalar(std::to_string(entry.size)));
    hook.set("digest", Node::scalar(entry.digest));
    Node& libraries = hook.set("libraries", Node::list());
    for (const std::string& library : entry.libraries) libraries.children.push_back(Node::scalar(library));
    if (!entry.options.children.empty()) hook.set("options", entry.options);
    hook.set("vetting", entry.vetting);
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

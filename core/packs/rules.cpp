#include "core/packs/rules.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/config/keys.hpp"
#include "core/config/yaml.hpp"
#include "core/packs/reference.hpp"

namespace core::packs {
namespace {

class RulesReader {
 public:
  RulesReader(const std::string& text, const fs::path& file)
      : rules_{file}, root_(parse_yaml(text, std::make_shared<const Source>(file, file.parent_path()), problems_)) {}

  Rules read_trust() {
    read_section({"", {}, {"signers", "revoked"}}, root_, problems_);
    return finish();
  }

  Rules read_policy() {
    rules_.has_all_signers = root_.find("signers") != nullptr;
    const Key require_signed{"require_signed", Type::kBool, rules_.has_all_signers ? "true" : "false"};
    rules_.require_signed =
        read_section({"", {require_signed}, {"signers", "revoked", "required", "fixed"}}, root_, problems_)
            .flag("require_signed");
    const Node& required = root_["required"];
    for (const Node& hook : required.is_scalar() ? std::vector{required} : required.children)
      read_required(hook, required.is_map());
    const Node& fixed = root_["fixed"];
    for (const Node& hook : fixed.is_scalar() ? std::vector{fixed} : fixed.children) read_fixed(hook, fixed.is_map());
    return finish();
  }

 private:
  Rules finish() {
    for (const Node& node : entries("signers", "platform: RWQ..., with the second line of the .pub file"))
      read_signer(node);
    for (const Node& node : entries("revoked", "team@1.2.0: the reason")) read_revocation(node);
    for (Problem& problem : problems_) {
      // The reader of keys takes a stray mapping for a hook's options.
      if (problem.fix.starts_with("if it is a hook")) problem.fix.erase(0, problem.fix.rfind("remove it"));
    }
    refuse_if_any(problems_);
    return std::move(rules_);
  }

  void complain(const Node& node, const std::string& text, std::string fix) {
    problems_.push_back({node.origin.prefix() + text, std::move(fix)});
  }

  std::vector<Node> entries(const char* key, std::string_view example) {
    const Node& node = root_[key];
    if (node.is_map() || node.is_null()) return node.children;
    complain(node, fmt::format("{} is {}, expected a mapping", key, node.described()),
             fmt::format("write lines under it such as {}", example));
    return {};
  }

  void read_signer(const Node& node) {
    Node whole = node.is_scalar() ? Node{.origin = node.origin} : node;
    if (node.is_scalar()) whole.set("key", node);
    const Section section{"signers." + node.key,
                          {{.name = "key", .type = Type::kText, .fallback = "", .optional = true},
                           {.name = "packs", .type = Type::kText, .fallback = "", .is_list = true}}};
    const Options options = read_section(section, whole, problems_);
    const Names packs = options.texts("packs");
    if (!is_name(node.key, "-.@")) {
      complain(node, fmt::format("a signer is named {}, expected letters, digits or _-.@", in_quotes(node.key)),
               "rename it");
    }
    if (!std::ranges::all_of(packs, is_pack_name) || (packs.empty() && whole.find("packs") != nullptr)) {
      complain(node, fmt::format("{}.packs is {}, expected names of packs", section.path, listed(packs)),
               "write it as in packs: [team], or remove it to allow any");
    }
    if (const std::optional<PublicKey> key = parse_key_line(whole["key"].text)) {
      rules_.signers.push_back({node.key, *key, packs});
    } else {
      complain(node, fmt::format("{} has no minisign public key", section.path),
               "give the second line of the .pub file; a key's ID is not enough, since anyone can copy it");
    }
  }

  void read_revocation(const Node& node) {
    if (!parse_key_line(node.key) && !parse_key_id(node.key) && !is_label(node.key)) {
      complain(node,
               fmt::format("{} is revoked, expected a public key, a key's ID or NAME@VERSION", in_quotes(node.key)),
               "write it as in team@1.2.0: the reason");
    } else if (node.text.empty() || !is_plain_text(node.text) || !is_plain_text(node.key)) {
      complain(node, fmt::format("the reason to revoke {} is {}, expected plain text", node.key, node.described()),
               "say why; users see it");
    }
    rules_.revoked.push_back({node.key, node.text});
  }

  // `team/audit` in a list stands for `audit: {use: team/audit}`.
  void read_required(const Node& node, bool has_name) {
    if (has_name ? !node.is_map() && !node.is_null() : !node.is_scalar()) {
      return complain(node,
                      fmt::format("a required hook is {}, expected {}", node.described(),
                                  has_name ? "a mapping of its options" : "a name"),
                      "write required: [nan_check, team/audit], or required: {audit: {use: team/audit, every: 10}}");
    }
    const std::string name = has_name ? node.key : node.text.substr(node.text.rfind('/') + 1);
    if (!is_name(name, "-") || find_required(name) != nullptr) {
      return complain(node,
                      fmt::format("{} is required, expected a stock hook or PACK/HOOK, each name once",
                                  in_quotes(has_name ? node.key : node.text)),
                      "name each hook of a pack, as in team/audit");
    }
    Node hook = has_name ? node : Node{.key = name, .origin = node.origin};
    if (hook["use"].is_null()) hook.set("use", Node::scalar(has_name ? name : node.text, node.origin));
    rules_.required.push_back({std::move(hook)});
  }

  // `nan_check` in a list stands for `nan_check: all`.
  void read_fixed(const Node& node, bool has_name) {
    const std::string name = has_name ? node.key : node.text;
    RequiredHook* hook = find_required(name);
    if (hook == nullptr) {
      return complain(node,
                      fmt::format("fixed names {}, expected a hook that this policy requires",
                                  has_name ? in_quotes(name) : node.described()),
                      "list the hook under required too, and give its name here without its pack");
    }
    const bool has_exceptions = node.children.size() == 1 && node.find("except") != nullptr;
    const Node& options = has_exceptions ? node["except"] : node;
    if (!has_name || node.text == "all") {
      hook->fixed = {true, {}};
    } else if (options.is_list() && std::ranges::all_of(options.children, &Node::is_scalar)) {
      hook->fixed = {has_exceptions, names_of(options.children, &Node::text)};
    } else {
      complain(node,
               fmt::format("fixed.{} is {}, expected all, a list of options, or {{except: [OPTIONS]}}", name,
                           node.described()),
               fmt::format("write {0}: all, and give any values under required.{0}", name));
    }
  }

  RequiredHook* find_required(const std::string& name) {
    const auto found =
        std::ranges::find_if(rules_.required, [&](const RequiredHook& hook) { return hook.entry.key == name; });
    return found != rules_.required.end() ? &*found : nullptr;
  }

  Problems problems_;
  Rules rules_;
  Node root_;
};

}  // namespace

std::string Signer::described() const { return fmt::format("{} (key {})", name, spelt(key.id)); }

bool Revocation::covers(const PublicKey& key) const {
  const std::optional<PublicKey> revoked = parse_key_line(what);
  return revoked ? revoked->point == key.point : parse_key_id(what) == key.id;
}

std::string Revocation::described() const {
  const std::optional<PublicKey> key = parse_key_line(what);
  const std::optional<KeyId> id = key ? key->id : parse_key_id(what);
  return id ? "key " + spelt(*id) : what;
}

Rules parse_trust(const std::string& text, const fs::path& file) { return RulesReader(text, file).read_trust(); }

Rules parse_policy(const std::string& text, const fs::path& file) { return RulesReader(text, file).read_policy(); }

std::string to_text(const Rules& rules) {
  Node root = Node::map();
  Node& signers = root.set("signers", Node::map());
  for (const Signer& signer : rules.signers) {
    Node& entry = signers.set(signer.name, Node::map());
    entry.set("key", Node::scalar(signer.key.line()));
    Node packs = Node::list();
    for (const std::string& pack : signer.packs) packs.children.push_back(Node::scalar(pack));
    if (!signer.packs.empty()) entry.set("packs", packs);
  }
  Node& revoked = root.set("revoked", Node::map());
  for (const Revocation& each : rules.revoked) revoked.set(each.what, Node::scalar(each.reason));
  return "# Written by ssl-run trust, which does not keep comments.\n" + to_yaml(root);
}

}  // namespace core::packs

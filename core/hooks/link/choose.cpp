#include "core/hooks/link/choose.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "core/hooks/link/catalog.hpp"

namespace core {
namespace {

constexpr const char* kDefaultHooks[] = {"nan_check", "checkpoint", "lr_schedule", "progress", "metrics"};

// An instance before its file is settled.
struct Wish {
  std::string name;
  Node node{};                     // its mapping in the config
  std::optional<HookFile> file{};  // from --plugins, or a policy
  std::vector<HookFile> offers{};  // from whole packs
  bool off = false;

  bool names_a_file() const { return file || !offers.empty() || !node["use"].is_null(); }
};

Origin flag(const char* name) { return {std::make_shared<const Source>(name, fs::path())}; }

Mention from_flag(const std::string& text) { return {text, flag("--plugins"), Mention::kEither, Mention::kFlag}; }

[[noreturn]] void refuse_both(const std::string& prefix, const Wish& wish, const HookFile& one, const HookFile& other) {
  const HookFile& packed = one.packing ? one : other;
  throw Refusal(Problem{
      fmt::format("{}{} and {} are both named '{}'", prefix, shown(one.path), shown(other.path), wish.name),
      one.packing && other.packing
          ? fmt::format("say which is meant, as in plugins: {{{0}: {{use: {1}/{0}}}}}", wish.name, packed.packing->name)
          : "name one of them in the config, as in plugins: {other: {use: PATH}}"});
}

class Chooser {
 public:
  Chooser(PackSource& packs, Problems& problems) : packs_(packs), problems_(problems) {
    for (const char* name : kDefaultHooks) wishes_.push_back({name});
  }

  void read_config(const Node& plugins) {
    if (!plugins.is_map() && !plugins.is_null()) {
      return problems_.push_back({fmt::format("{}plugins is {}, expected a mapping from names to options",
                                              plugins.origin.prefix(), plugins.described()),
                                  "write it as in plugins: {grad_clip: {}, progress: off}"});
    }
    for (const Node& node : plugins.children) {
      Wish& wish = wish_for(node.key);
      const std::optional<bool> on = parse_bool(node.text);
      wish.node = on ? Node{.origin = node.origin} : node;
      wish.off = on == false;
    }
  }

  void add(const Mention& mention) {
    choice_.is_whole &= collect(problems_, [&] {
      const auto listed = std::ranges::find(wishes_, mention.text, &Wish::name);
      const bool is_instance =
          mention.of == Mention::kEither && listed != wishes_.end() && !listed->node["use"].is_null();
      const std::optional<Packed> packed = is_instance ? std::nullopt : find_packed(mention);
      if (packed && packed->is_whole) {
        for (const HookFile& file : packed->files) offer(file, mention.origin);
      } else if (packed || is_hook_path(mention.text)) {
        add_file(packed ? packed->files.at(0) : find_hook(mention.text, mention.origin));
      } else {
        Wish& wish = wish_for(mention.text);
        if (!wish.node.origin.source) wish.node.origin = mention.origin;
        wish.off = false;
      }
    });
  }

  // `rule` is like an entry of `plugins`. What it says holds, and whatever says otherwise is refused.
  void require(const Node& rule, const Names& dropped) {
    const std::string fix = "remove what asks for that, or ask the policy's owner";
    const std::string demand = fmt::format("{}the policy requires hook '{}'", rule.origin.prefix(), rule.key);
    Wish& wish = wish_for(rule.key);
    if (wish.off || std::ranges::count(dropped, rule.key) > 0)
      problems_.push_back({demand + ", and this run drops it", fix});
    const size_t earlier = problems_.size();
    wish.off = !collect(problems_, [&] {
      const HookFile file = used_by(rule, Mention::kPolicy);
      if (const HookFile given = wish.names_a_file() ? file_of(wish) : file; given.path != file.path) {
        throw Refusal(Problem{
            fmt::format("{} from {}, and this run puts {} in its place", demand, shown(file.path), shown(given.path)),
            fix});
      }
      for (const Difference& change : impose(rule, file, wish)) {
        problems_.push_back(
            {fmt::format("{} with {}: {}, and this run has {}", demand, change.key, change.before, change.after), fix});
      }
    });
    if (!wish.off) return;
    choice_.is_whole = false;
    for (Problem& problem : std::span(problems_).subspan(earlier)) {
      if (!problem.text.starts_with(demand)) problem.notes.push_back(demand);
    }
  }

  void drop(const std::string& name) {
    const Names listed_names = names_of(wishes_, &Wish::name);
    if (std::ranges::find(listed_names, name) != listed_names.end()) {
      wish_for(name).off = true;
    } else if (choice_.is_whole) {
      problems_.push_back({fmt::format("--without: {} is not among this run's hooks", in_quotes(name)),
                           "name one of: " + listed(listed_names), closest_note(name, listed_names)});
    }
  }

  Choice choose() {
    if (wishes_.size() > kMaxHooks) {
      throw Refusal(
          Problem{fmt::format("the run lists {} hooks, past the limit of {}", wishes_.size(), kMaxHooks), "use fewer"});
    }
    for (const Wish& wish : wishes_) {
      // It may have been among the hooks of a pack that was refused.
      if (lacks_a_pack_ && !wish.names_a_file() && !is_hook_name(wish.name)) continue;
      if (wish.off) {
        turn_off(wish);
      } else {
        choice_.is_whole &= collect(problems_, [&] {
          choice_.instances.push_back(make_instance(wish.name, file_of(wish), wish.node, problems_));
        });
      }
    }
    return std::move(choice_);
  }

 private:
  Wish& wish_for(const std::string& name) {
    const auto found = std::ranges::find(wishes_, name, &Wish::name);
    return found != wishes_.end() ? *found : wishes_.emplace_back(Wish{name});
  }

  std::optional<Packed> find_packed(const Mention& mention) {
    try {
      return packs_.find(mention);
    } catch (const Refusal&) {
      lacks_a_pack_ = true;
      throw;
    }
  }

  void offer(const HookFile& file, const Origin& origin) {
    Wish& wish = wish_for(file.manifest.name);
    if (!wish.node.origin.source) wish.node.origin = origin;
    if (std::ranges::count(wish.offers, file.path, &HookFile::path) == 0) wish.offers.push_back(file);
  }

  void add_file(HookFile file) {
    Wish& wish = wish_for(file.manifest.name);
    if (wish.file && wish.file->path != file.path) refuse_both("--plugins: ", wish, *wish.file, file);
    wish.file = std::move(file);
    wish.off = false;
  }

  HookFile used_by(const Node& node, Mention::By by) {
    const Node& use = node["use"];
    if (!use.is_scalar()) {
      throw Refusal(Problem{fmt::format("{}plugins.{}.use is {}, expected a hook's name or path", use.origin.prefix(),
                                        node.key, use.described()),
                            "write it as in use: ./mine.so"});
    }
    if (const std::optional<Packed> packed = packs_.find({use.text, use.origin, Mention::kHook, by}))
      return packed->files.at(0);
    return by == Mention::kPolicy && !is_hook_path(use.text) ? find_stock_hook(use.text, use.origin)
                                                             : find_hook(use.text, use.origin);
  }

  HookFile file_of(const Wish& wish) {
    if (!is_name(wish.name, "-") || wish.name == "host") {
      throw Refusal(
          Problem{fmt::format("{}a hook is listed as {}, expected a name of letters, digits, _ or -, other than host",
                              wish.node.origin.prefix(), in_quotes(wish.name)),
                  "write it as in mine: {use: ./mine.so}"});
    }
    if (!wish.names_a_file()) return find_hook(wish.name, wish.node.origin, packs_.names());
    if (!wish.file && wish.node["use"].is_null()) {
      if (wish.offers.size() > 1) refuse_both(wish.node.origin.prefix(), wish, wish.offers[0], wish.offers[1]);
      return wish.offers[0];
    }
    HookFile file = wish.file ? *wish.file : used_by(wish.node, Mention::kConfig);
    // Whoever names a pack expects its hooks, so a loose one does not take the place of one of them unnoticed.
    if (!file.packing && !wish.offers.empty()) refuse_both(wish.node.origin.prefix(), wish, wish.offers[0], file);
    return file;
  }

  // Gives the wish the rule's file and options, and tells where it had others. Values are compared as they are read, so
  // 1e-3 is 0.001.
  static std::vector<Difference> impose(const Node& rule, const HookFile& file, Wish& wish) {
    Node demanded = Node::map();
    demanded.set("wiring", Node::map()).set("on_failure", Node::scalar("fail"));
    overlay(demanded, rule);
    wish.file = file;
    if (!wish.node.is_map() && !wish.node.is_null()) return {};  // which is refused as it is
    const Node asked = laid_over(demanded, wish.node);
    wish.node = laid_over(asked, demanded);
    wish.node.origin = asked.origin.source ? asked.origin : rule.origin;
    Problems told_later;
    return differences(make_instance(wish.name, file, wish.node, told_later).written,
                       make_instance(wish.name, file, asked, told_later).written);
  }

  // A config may turn off any name, since it may come from a file that it extends. A near miss of a default hook is
  // surely a slip, and would leave that hook on.
  void turn_off(const Wish& wish) {
    const Names defaults(std::begin(kDefaultHooks), std::end(kDefaultHooks));
    const std::string near = closest(wish.name, defaults).value_or("");
    if (near == wish.name) {
      choice_.dropped.push_back(wish.name);
    } else if (!near.empty() && !wish.node.is_map() && !wish.names_a_file() && !is_hook_name(wish.name)) {
      problems_.push_back(
          {fmt::format("{}plugins.{} is turned off, but there is no such hook", wish.node.origin.prefix(), wish.name),
           "correct the name, or remove the line",
           {"closest: " + near}});
    }
  }

  PackSource& packs_;
  Problems& problems_;
  std::vector<Wish> wishes_;
  Choice choice_;
  bool lacks_a_pack_ = false;
};

std::vector<Mention> whole_packs(const Node& packs, Problems& problems) {
  std::vector<Mention> mentions;
  for (const Node& pack : packs.is_list() || packs.is_null() ? packs.children : std::vector{packs}) {
    if (pack.is_scalar()) {
      mentions.push_back({pack.text, pack.origin, Mention::kPack});
    } else {
      problems.push_back(
          {fmt::format("{}packs holds {}, expected a pack's name or path", pack.origin.prefix(), pack.described()),
           "write it as in packs: [team@1.2.0], and the hooks' options under plugins"});
    }
  }
  return mentions;
}

void tell_uses(const std::vector<Node>& entries, Mention::By by, PackSource& packs) {
  for (const Node& entry : entries) {
    if (const Node& use = entry["use"]; use.is_scalar()) packs.hear({use.text, use.origin, Mention::kHook, by});
  }
}

}  // namespace

Choice choose_hooks(const Wanted& wanted, PackSource& packs, Problems& problems) {
  std::vector<Mention> added = whole_packs(wanted.packs, problems);
  std::ranges::transform(wanted.added, std::back_inserter(added), from_flag);
  for (const Mention& mention : added) packs.hear(mention);
  tell_uses(wanted.plugins.children, Mention::kConfig, packs);
  tell_uses(wanted.required, Mention::kPolicy, packs);

  Chooser chooser(packs, problems);
  chooser.read_config(wanted.plugins);
  for (const Mention& mention : added) chooser.add(mention);
  for (const Node& rule : wanted.required) chooser.require(rule, wanted.dropped);
  for (const std::string& name : wanted.dropped) chooser.drop(name);
  return chooser.choose();
}

}  // namespace core

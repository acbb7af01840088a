#include "core/hooks/link/choose.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "core/hooks/link/catalog.hpp"

namespace core {
namespace {

constexpr const char* kDefaultHooks[] = {"nan_check", "checkpoint", "lr_schedule", "progress", "metrics"};

// An instance before its file is settled.
struct PendingInstance {
  std::string name;
  Node node{};                     // its mapping in the config
  std::optional<HookFile> file{};  // from --plugins, or a policy
  std::vector<HookFile> offers{};  // from whole packs
  bool off = false;

  bool names_a_file() const { return file || !offers.empty() || !node["use"].is_null(); }
};

Origin flag(const char* name) { return {std::make_shared<const Source>(name, fs::path())}; }

Mention from_flag(const std::string& text) { return {text, flag("--plugins"), Mention::kEither, Mention::kFlag}; }

[[noreturn]] void refuse_both(const std::string& prefix, const PendingInstance& pending, const HookFile& one,
                              const HookFile& other) {
  const HookFile& packed = one.packing ? one : other;
  throw Refusal(
      Problem{fmt::format("{}{} and {} are both named '{}'", prefix, shown(one.path), shown(other.path), pending.name),
              one.packing && other.packing ? fmt::format("say which is meant, as in plugins: {{{0}: {{use: {1}/{0}}}}}",
                                                         pending.name, packed.packing->name)
                                           : "name one of them in the config, as in plugins: {other: {use: PATH}}"});
}

class Chooser {
 public:
  Chooser(PackSource& packs, Problems& problems) : packs_(packs), problems_(problems) {
    for (const char* name : kDefaultHooks) pending_.push_back({name});
  }

  void read_config(const Node& plugins) {
    if (!plugins.is_map() && !plugins.is_null()) {
      return problems_.push_back({fmt::format("{}plugins is {}, expected a mapping from names to options",
                                              plugins.origin.prefix(), plugins.described()),
                                  "write it as in plugins: {grad_clip: {}, progress: off}"});
    }
    for (const Node& node : plugins.children) {
      PendingInstance& pending = pending_for(node.key);
      const std::optional<bool> on = parse_bool(node.text);
      pending.node = on ? Node{.origin = node.origin} : node;
      pending.off = on == false;
    }
  }

  void add(const Mention& mention) {
    choice_.is_whole &= collect(problems_, [&] {
      const auto listed = std::ranges::find(pending_, mention.text, &PendingInstance::name);
      const bool is_instance =
          mention.of == Mention::kEither && listed != pending_.end() && !listed->node["use"].is_null();
      const std::optional<Packed> packed = is_instance ? std::nullopt : find_packed(mention);
      if (packed && packed->is_whole) {
        for (const HookFile& file : packed->files) offer(file, mention.origin);
      } else if (packed || is_hook_path(mention.text)) {
        add_file(packed ? packed->files.at(0) : find_hook(mention.text, mention.origin));
      } else {
        PendingInstance& pending = pending_for(mention.text);
        if (!pending.node.origin.source) pending.node.origin = mention.origin;
        pending.off = false;
      }
    });
  }

  // What the policy says holds, and whatever says otherwise is refused.
  void require(const RequiredHook& hook, const Names& dropped) {
    const Node& rule = hook.entry;
    const std::string fix = "remove what asks for that, or ask the policy's owner";
    const std::string demand = hook.demand();
    PendingInstance& pending = pending_for(rule.key);
    if (pending.off || std::ranges::count(dropped, rule.key) > 0)
      problems_.push_back({demand + ", and this run drops it", fix});
    const size_t earlier = problems_.size();
    pending.off = !collect(problems_, [&] {
      const HookFile file = used_by(rule, Mention::kPolicy);
      if (const HookFile given = pending.names_a_file() ? file_of(pending) : file; given.path != file.path) {
        throw Refusal(Problem{
            fmt::format("{} from {}, and this run puts {} in its place", demand, shown(file.path), shown(given.path)),
            fix});
      }
      pending.file = file;
      pending.node = impose(hook, file, pending.node, packs_, problems_);
    });
    if (!pending.off) return;
    choice_.is_whole = false;
    for (Problem& problem : std::span(problems_).subspan(earlier)) {
      if (!problem.text.starts_with(demand)) problem.notes.push_back(demand);
    }
  }

  void drop(const std::string& name) {
    const auto pending = std::ranges::find(pending_, name, &PendingInstance::name);
    if (pending != pending_.end() && pending->file && !pending->file->is_stock)
      choice_.warnings.push_back(
          fmt::format("--without {} also drops {}, whose hook has that name; a file given to "
                      "--plugins replaces a stock hook of its name by itself",
                      name, shown(pending->file->path)));
    const Names listed_names = names_of(pending_, &PendingInstance::name);
    if (std::ranges::find(listed_names, name) != listed_names.end()) {
      pending_for(name).off = true;
    } else if (choice_.is_whole) {
      problems_.push_back({fmt::format("--without: {} is not among this run's hooks", in_quotes(name)),
                           "name one of: " + listed(listed_names), closest_note(name, listed_names)});
    }
  }

  Choice choose() {
    if (pending_.size() > kMaxHooks) {
      throw Refusal(Problem{fmt::format("the run lists {} hooks, past the limit of {}", pending_.size(), kMaxHooks),
                            "use fewer"});
    }
    for (const PendingInstance& pending : pending_) {
      // It may have been among the hooks of a pack that was refused.
      if (lacks_a_pack_ && !pending.names_a_file() && !is_hook_name(pending.name)) continue;
      if (pending.off) {
        turn_off(pending);
      } else {
        choice_.is_whole &= collect(problems_, [&] {
          choice_.instances.push_back(packs_.instance_of(pending.name, file_of(pending), pending.node, problems_));
        });
      }
    }
    return std::move(choice_);
  }

 private:
  PendingInstance& pending_for(const std::string& name) {
    const auto found = std::ranges::find(pending_, name, &PendingInstance::name);
    return found != pending_.end() ? *found : pending_.emplace_back(PendingInstance{name});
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
    PendingInstance& pending = pending_for(file.manifest.name);
    if (!pending.node.origin.source) pending.node.origin = origin;
    if (std::ranges::count(pending.offers, file.path, &HookFile::path) == 0) pending.offers.push_back(file);
  }

  void add_file(HookFile file) {
    PendingInstance& pending = pending_for(file.manifest.name);
    if (pending.file && pending.file->reference() != file.reference())
      refuse_both("--plugins: ", pending, *pending.file, file);
    pending.file = std::move(file);
    pending.off = false;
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

  HookFile file_of(const PendingInstance& pending) {
    if (!is_name(pending.name, "-") || pending.name == "host") {
      throw Refusal(
          Problem{fmt::format("{}a hook is listed as {}, expected a name of letters, digits, _ or -, other than host",
                              pending.node.origin.prefix(), in_quotes(pending.name)),
                  "write it as in mine: {use: ./mine.so}"});
    }
    if (!pending.names_a_file()) return find_hook(pending.name, pending.node.origin, packs_.names());
    if (!pending.file && pending.node["use"].is_null()) {
      if (pending.offers.size() > 1)
        refuse_both(pending.node.origin.prefix(), pending, pending.offers[0], pending.offers[1]);
      return pending.offers[0];
    }
    HookFile file = pending.file ? *pending.file : used_by(pending.node, Mention::kConfig);
    // Whoever names a pack expects its hooks, so a loose one does not take the place of one of them unnoticed.
    if (!file.packing && !pending.offers.empty())
      refuse_both(pending.node.origin.prefix(), pending, pending.offers[0], file);
    return file;
  }

  // A config may turn off any name, since it may come from a file that it extends. A near miss of a default hook is
  // surely a slip, and would leave that hook on.
  void turn_off(const PendingInstance& pending) {
    const Names defaults(std::begin(kDefaultHooks), std::end(kDefaultHooks));
    const std::string near = closest(pending.name, defaults).value_or("");
    if (near == pending.name) {
      choice_.dropped.push_back(pending.name);
    } else if (!near.empty() && !pending.node.is_map() && !pending.names_a_file() && !is_hook_name(pending.name)) {
      problems_.push_back({fmt::format("{}plugins.{} is turned off, but there is no such hook",
                                       pending.node.origin.prefix(), pending.name),
                           "correct the name, or remove the line",
                           {"closest: " + near}});
    }
  }

  PackSource& packs_;
  Problems& problems_;
  std::vector<PendingInstance> pending_;
  Choice choice_;
  bool lacks_a_pack_ = false;
};

// The whole packs of the config, and then all that --plugins names.
std::vector<Mention> additions(const HookRequest& wanted, Problems& problems) {
  const Node& packs = wanted.packs;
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
  std::ranges::transform(wanted.added, std::back_inserter(mentions), from_flag);
  return mentions;
}

void tell_use(const Node& entry, Mention::By by, PackSource& packs) {
  if (const Node& use = entry["use"]; use.is_scalar()) packs.hear({use.text, use.origin, Mention::kHook, by});
}

}  // namespace

void announce(const HookRequest& wanted, PackSource& packs) {
  Problems told_by_choose;
  for (const Mention& mention : additions(wanted, told_by_choose)) packs.hear(mention);
  for (const Node& entry : wanted.plugins.children) tell_use(entry, Mention::kConfig, packs);
  for (const RequiredHook& hook : wanted.required) tell_use(hook.entry, Mention::kPolicy, packs);
}

Choice choose_hooks(const HookRequest& wanted, PackSource& packs, Problems& problems) {
  announce(wanted, packs);
  Chooser chooser(packs, problems);
  chooser.read_config(wanted.plugins);
  for (const Mention& mention : additions(wanted, problems)) chooser.add(mention);
  for (const RequiredHook& hook : wanted.required) chooser.require(hook, wanted.dropped);
  for (const std::string& name : wanted.dropped) chooser.drop(name);
  return chooser.choose();
}

}  // namespace core

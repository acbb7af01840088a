#include "core/hooks/choose.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/hooks/catalog.hpp"

namespace core {
namespace {

constexpr const char* kDefaultHooks[] = {"nan_check", "checkpoint", "lr_schedule", "progress", "metrics"};

// An instance before its file is read.
struct Wish {
  std::string name;
  Node node{};                     // its mapping in the config
  std::optional<HookFile> file{};  // from --plugins
  bool off = false;
};

Origin flag(const char* name) { return {std::make_shared<const Source>(name, fs::path())}; }

Wiring read_wiring(const Instance& instance, const Node& node, Node& written, Problems& problems) {
  const auto names = [](const char* name) {
    return Key{.name = name, .type = Type::kText, .fallback = "", .is_list = true};
  };
  const bool rehearsed = instance.manifest().external != External::kSkip;
  const Section section{"plugins." + instance.name + ".wiring",
                        {names("before"),
                         names("after"),
                         {.name = "on_failure", .type = Type::kText, .fallback = "fail", .words = {"fail", "warn"}},
                         {"rehearse", Type::kBool, rehearsed ? "true" : "false"}},
                        {"bind"}};
  const Options options = read_section(section, node, problems);
  Wiring wiring{options.texts("before"),
                options.texts("after"),
                {},
                options.text("on_failure") == "warn",
                options.flag("rehearse"),
                node.origin};

  Section binding{section.path + ".bind", {}};
  for (const Method& method : instance.manifest().requirements) {
    if (!method.is_service())
      binding.keys.push_back({.name = method.name, .type = Type::kText, .fallback = "", .optional = true});
  }
  const Options bound = read_section(binding, node["bind"], problems);
  for (const Key& key : binding.keys) {
    if (bound.has(key.name)) wiring.bind[key.name] = bound.text(key.name);
  }
  if (!node.is_null()) written.set("wiring", options.written()).set("bind", bound.written());
  return wiring;
}

Instance make_instance(const Wish& wish, Problems& problems) {
  const Node& use = wish.node["use"];
  if (!use.is_null() && !use.is_scalar()) {
    throw Refusal(Problem{fmt::format("{}plugins.{}.use is {}, expected a hook's name or path", use.origin.prefix(),
                                      wish.name, use.described()),
                          "write it as in use: ./mine.so"});
  }
  if (!is_name(wish.name, "-") || wish.name == "host") {
    throw Refusal(
        Problem{fmt::format("{}a hook is listed as {}, expected a name of letters, digits, _ or -, other than host",
                            wish.node.origin.prefix(), in_quotes(wish.name)),
                "write it as in mine: {use: ./mine.so}"});
  }
  HookFile file = wish.file       ? *wish.file
                  : use.is_null() ? find_hook(wish.name, wish.node.origin)
                                  : find_hook(use.text, use.origin);
  Options options =
      read_section({"plugins." + wish.name, file.manifest.keys(), {"use", "wiring"}}, wish.node, problems);
  Instance instance{wish.name, std::move(file), std::move(options)};
  instance.written = instance.options.written();
  if (!instance.file.is_stock) {
    instance.written.set("use", Node::scalar(instance.file.path));
  } else if (instance.file.path.stem() != wish.name) {
    instance.written.set("use", Node::scalar(instance.file.path.stem()));
  }
  instance.wiring = read_wiring(instance, wish.node["wiring"], instance.written, problems);
  return instance;
}

class Chooser {
 public:
  explicit Chooser(Problems& problems) : problems_(problems) {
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

  void add(const std::string& text) {
    if (!is_hook_path(text)) {
      Wish& wish = wish_for(text);
      if (!wish.node.origin.source) wish.node.origin = flag("--plugins");
      wish.off = false;
      return;
    }
    choice_.is_whole &= collect(problems_, [&] {
      HookFile file = find_hook(text, flag("--plugins"));
      Wish& wish = wish_for(file.manifest.name);
      if (wish.file && wish.file->path != file.path) {
        throw Refusal(Problem{fmt::format("--plugins: {} and {} are both named '{}'", shown(wish.file->path),
                                          shown(file.path), wish.name),
                              "name one of them in the config, as in plugins: {other: {use: PATH}}"});
      }
      wish.file = std::move(file);
      wish.off = false;
    });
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
      if (wish.off) {
        turn_off(wish);
      } else {
        choice_.is_whole &= collect(problems_, [&] { choice_.instances.push_back(make_instance(wish, problems_)); });
      }
    }
    return std::move(choice_);
  }

 private:
  Wish& wish_for(const std::string& name) {
    const auto found = std::ranges::find(wishes_, name, &Wish::name);
    return found != wishes_.end() ? *found : wishes_.emplace_back(Wish{name});
  }

  // A config may turn off any name, since it may come from a file that it extends. A near miss of a default hook is
  // surely a slip, and would leave that hook on.
  void turn_off(const Wish& wish) {
    const Names defaults(std::begin(kDefaultHooks), std::end(kDefaultHooks));
    const std::string near = closest(wish.name, defaults).value_or("");
    if (near == wish.name) {
      choice_.dropped.push_back(wish.name);
    } else if (!near.empty() && !wish.node.is_map() && !wish.file && !is_known(wish.name)) {
      problems_.push_back(
          {fmt::format("{}plugins.{} is turned off, but there is no such hook", wish.node.origin.prefix(), wish.name),
           "correct the name, or remove the line",
           {"closest: " + near}});
    }
  }

  static bool is_known(const std::string& name) {
    Problems unknown;
    return collect(unknown, [&] { find_hook(name, {}); });
  }

  Problems& problems_;
  std::vector<Wish> wishes_;
  Choice choice_;
};

}  // namespace

Choice choose_hooks(const Node& plugins, const Names& added, const Names& dropped, Problems& problems) {
  Chooser chooser(problems);
  chooser.read_config(plugins);
  for (const std::string& text : added) chooser.add(text);
  for (const std::string& name : dropped) chooser.drop(name);
  return chooser.choose();
}

}  // namespace core

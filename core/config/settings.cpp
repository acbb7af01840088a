#include "core/config/settings.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/config/components.hpp"
#include "core/config/yaml.hpp"

namespace core {
namespace {

Key count(std::string name, std::string fallback, double min, double max, Names words = {}) {
  return {std::move(name), Type::kInt, std::move(fallback), min, max, std::move(words)};
}

Key choice(std::string name, Names words) {
  Key key{std::move(name), Type::kText, words.front()};
  key.words = std::move(words);
  return key;
}

const std::map<std::string, std::vector<Key>>& fixed_sections() {
  static const std::map<std::string, std::vector<Key>> all = {
      {"", {count("seed", "0", 0, 1e15)}},
      {"data",
       {{.name = "train", .type = Type::kPath, .fallback = "", .required = true},
        {.name = "test", .type = Type::kPath, .fallback = "", .optional = true},
        count("image_size", "auto", 1, 4096, {"auto"}),
        count("channels", "auto", 1, 1024, {"auto"}),
        count("workers", "auto", 0, 256, {"auto"})}},
      {"train",
       {count("epochs", "2", 1, 1e6),
        {.name = "max_steps", .type = Type::kInt, .fallback = "", .min = 1, .optional = true},
        count("batch_size", "256", 2, 65536),
        count("accumulate", "1", 1, 32768),
        choice("precision", {"auto", "fp32", "bf16", "fp16"}),
        {"loss_scale", Type::kFloat, "65536", 1, 1e38},
        count("loss_scale_growth_steps", "2000", 1, 1e9),
        choice("device", {"auto", "cpu"}),
        count("threads", "auto", 1, 1024, {"auto"})}},
      {"eval.knn",
       {count("every_epochs", "1", 1, 1e6), count("k", "20", 1, 1e6), {"temperature", Type::kFloat, "0.1", 1e-6}}},
      {"eval.linear", {count("iterations", "100", 1, 1e6), {"weight_decay", Type::kFloat, "1e-4", 0}}},
      {"rehearsal", {{"timeout_s", Type::kFloat, "20", 0.01, 86400}}},
  };
  return all;
}

Names every_path() {
  Names paths;
  const auto add = [&](const std::string& section, const std::vector<Key>& keys) {
    for (const Key& key : keys) paths.push_back(section.empty() ? key.name : section + "." + key.name);
  };
  add("optimizer", optimizers().front().keys);
  add("method", methods().front().keys);
  add("trunk", trunks().front().keys);
  for (const auto& [section, keys] : fixed_sections()) add(section, keys);
  return paths;
}

class Reader {
 public:
  Reader(const Node& config, Problems& problems) : config_(config), problems_(problems) {}

  Settings read() {
    const Options top = fixed(
        "", config_, {"data", "method", "trunk", "optimizer", "train", "eval", "modules", "rehearsal", "plugins"});
    settings_.seed = static_cast<uint64_t>(top.integer("seed"));
    settings_.written = top.written();
    read_data();
    const Description& method = read_component("method", methods(), settings_.method, {"views"});
    read_views(method);
    read_component("trunk", trunks(), settings_.trunk);
    read_component("optimizer", optimizers(), settings_.optimizer);
    read_train();
    read_section({"eval", {}, {"knn", "linear"}, paths_}, is_off(config_["eval"]) ? Node{} : config_["eval"],
                 problems_);
    Node eval = Node::map();
    settings_.knn = read_evaluation("knn", eval);
    settings_.linear = read_evaluation("linear", eval);
    settings_.written.set("eval", eval);
    read_modules();
    settings_.rehearsal = read_written("rehearsal");
    return std::move(settings_);
  }

 private:
  static bool is_off(const Node& node) { return parse_bool(node.text) == false; }

  Options fixed(const std::string& path, const Node& node, Names read_elsewhere = {}) {
    return read_section({path, fixed_sections().at(path), std::move(read_elsewhere), paths_}, node, problems_);
  }

  Options read_written(const std::string& path) {
    Options options = fixed(path, config_[path]);
    settings_.written.set(path, options.written());
    return options;
  }

  void read_data() {
    Node node = config_["data"];
    if (node.is_null()) node.origin = config_.origin;
    Section section{"data", fixed_sections().at("data"), {}, paths_};
    for (Key& key : section.keys) {
      if (key.type == Type::kPath && is_named_data(node[key.name].text)) key.type = Type::kText;
    }
    settings_.data = read_section(section, node, problems_);
    settings_.written.set("data", settings_.data.written());
  }

  void read_train() {
    const Options& train = settings_.train = read_written("train");
    const int64_t batch = train.integer("batch_size");
    const int64_t parts = train.integer("accumulate");
    if (batch % parts == 0 && batch / parts >= 2) return;
    problems_.push_back(
        {fmt::format("{}train.accumulate is {}, expected it to divide train.batch_size, {}, into equal "
                     "parts of at least 2 images",
                     train["accumulate"].origin.prefix(), parts, batch),
         fmt::format("change one of them, as in batch_size: {}", std::max<int64_t>(2, batch / parts) * parts)});
  }

  void read_modules() {
    const Node& node = config_["modules"];
    Node written = Node::map();
    if (!node.is_null() && !node.is_map()) {
      problems_.push_back({fmt::format("{}modules is {}, expected a mapping", node.origin.prefix(), node.described()),
                           "write it as in: modules: {\"trunk.layer1.*\": {lr_scale: 0.1}}"});
    }
    for (const Node& rule : node.is_map() ? node.children : std::vector<Node>{}) {
      if (!is_name(rule.key, ".*?[]!-")) {
        problems_.push_back(
            {fmt::format("{}modules has the pattern {}, expected up to 64 letters, digits, dots and wildcards",
                         rule.origin.prefix(), in_quotes(rule.key)),
             "write one pattern per key, as in trunk.layer1.*"});
      }
      const Section section{"modules." + rule.key, module_attributes()};
      settings_.modules.push_back({rule.key, read_section(section, rule, problems_), rule.origin});
      written.set(rule.key, settings_.modules.back().options.written());
    }
    settings_.written.set("modules", written);
  }

  // `trunk: convnet` is short for `trunk: {name: convnet}`.
  const Description& read_component(const std::string& path, const std::vector<Description>& known,
                                    Component& component, Names read_elsewhere = {}) {
    Node node = config_[path];
    if (node.is_scalar()) node.set("name", node);
    const Key name = choice("name", names_of(known, &Description::name));
    const auto found = std::ranges::find(known, node["name"].text, &Description::name);
    const Description& description = found == known.end() ? known.front() : *found;
    Section section{path, description.keys, std::move(read_elsewhere), paths_};
    section.keys.insert(section.keys.begin(), name);
    if (found == known.end() && !node["name"].is_null()) {  // nothing can be said about the keys of an unknown one
      std::erase_if(node.children, [](const Node& child) { return child.key != "name"; });
    }
    std::erase_if(section.other_paths, [&](const std::string& other) { return other.starts_with(path + "."); });
    component = {description.name, read_section(section, node, problems_), node.origin};
    for (const std::string& knob : description.knobs) settings_.knobs[knob] = component.options.number(knob);
    settings_.written.set(path, component.options.written());
    return description;
  }

  void read_views(const Description& method) {
    Node node = config_["method"]["views"];
    if (node.is_null()) node = parse_yaml(method.default_views, std::make_shared<const Source>(), problems_);
    if (!node.is_list() || node.children.size() != method.view_count ||
        !std::ranges::all_of(node.children, &Node::is_list)) {
      problems_.push_back({fmt::format("{}method.views is {}, expected a list of {} lists of operations",
                                       node.origin.prefix(), node.described(), method.view_count),
                           "write it as in: views: " + method.default_views});
      return;
    }
    Node written = Node::list();
    for (const Node& list : node.children) {
      View& view = settings_.views.emplace_back();
      Node& written_view = written.children.emplace_back(Node::list());
      for (const Node& item : list.children) {
        const std::optional<Component> operation = read_operation(item, view.empty());
        if (!operation) continue;
        view.push_back(*operation);
        written_view.children.emplace_back().set(operation->name, operation->options.written());
      }
    }
    Node section = settings_.written["method"];
    section.set("views", written);
    settings_.written.set("method", section);
  }

  // An operation is its name alone, or `name: {keys}`.
  std::optional<Component> read_operation(const Node& item, bool first) {
    const bool with_keys = item.is_map() && item.children.size() == 1;
    const std::string& name = with_keys ? item.children[0].key : item.text;
    const auto found = std::ranges::find(view_operations(), name, &Description::name);
    if (found == view_operations().end()) {
      const Names known = names_of(view_operations(), &Description::name);
      problems_.push_back({fmt::format("{}an operation in method.views is {}, expected one of {}", item.origin.prefix(),
                                       with_keys ? in_quotes(name) : item.described(), listed(known)),
                           "write one per item, as in: - flip: {p: 0.5}", closest_note(name, known)});
      return std::nullopt;
    }
    const std::string path = "method.views." + name;
    Component operation{name, read_section({path, found->keys}, with_keys ? item.children[0] : Node{}, problems_),
                        item.origin};
    if (name != "resized_crop") return operation;
    if (!first) {
      problems_.push_back({item.origin.prefix() + path + " follows another operation, expected it first in its view",
                           "move it to the front"});
    }
    for (const char* key : {"scale", "ratio"}) {
      if (std::ranges::is_sorted(operation.options.numbers(key))) continue;
      problems_.push_back({fmt::format("{}{}.{} falls, expected [least, most]", item.origin.prefix(), path, key),
                           "swap the two numbers"});
    }
    return operation;
  }

  // With data.test each evaluation is on unless it is turned off. Without it, none may be asked for.
  std::optional<Options> read_evaluation(const std::string& name, Node& written) {
    const Node& node = config_["eval"][name];
    const std::string path = "eval." + name;
    const bool has_test = settings_.data.has("test");
    written.set(name, Node::scalar("off"));
    if (is_off(config_["eval"]) || is_off(node) || (node.is_null() && !has_test)) return std::nullopt;
    if (!has_test) {
      problems_.push_back({fmt::format("{}{} needs data.test, which is not set", node.origin.prefix(), path),
                           fmt::format("set data.test, or write {}: off", name)});
    }
    Options options = fixed(path, parse_bool(node.text) ? Node{} : node);
    written.set(name, options.written());
    return options;
  }

  const Node& config_;
  Problems& problems_;
  Names paths_ = every_path();
  Settings settings_;
};

}  // namespace

Names Settings::metrics() const {
  Names names = {"loss", "lr", "images_per_s"};
  if (train.text("precision") == "fp16") names.emplace_back("loss_scale");
  if (knn) names.emplace_back("knn/top1");
  if (linear) names.emplace_back("linear/top1");
  return names;
}

Settings read_settings(const Node& config, Problems& problems) { return Reader(config, problems).read(); }

bool is_named_data(std::string_view path) { return path.starts_with("fashion-mnist:"); }

}  // namespace core

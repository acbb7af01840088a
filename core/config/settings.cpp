#include "core/config/settings.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/config/data_section.hpp"
#include "core/config/key_kinds.hpp"
#include "core/config/key_list.hpp"
#include "core/config/sections.hpp"

namespace core {
namespace {

const std::map<std::string, std::vector<Key>>& fixed_sections() {
  static const std::map<std::string, std::vector<Key>> all = {
      {"", {count("seed", "0", 0, 1e15)}},
      {"train",
       {count("epochs", "2", 1, 1e6),
        {.name = "max_steps", .type = Type::kInt, .fallback = "", .min = 1, .optional = true},
        count("batch_size", "256", 2, 65536),
        count("accumulate", "1", 1, 32768),
        number("loss_weight", "1", 0, kLargestFloat),
        choice("precision", {"auto", "fp32", "bf16", "fp16", "int16"}),
        {"loss_scale", Type::kFloat, "65536", 1, 1e38},
        count("loss_scale_growth_steps", "2000", 1, 1e9),
        choice("device", {"auto", "cpu", "cuda"}),
        {.name = "graphs", .type = Type::kBool, .fallback = "", .words = {"auto"}, .optional = true},
        {.name = "fused_kernels", .type = Type::kBool, .fallback = "", .words = {"auto"}, .optional = true},
        choice("parallel", {"replicate", "shard"}),
        {.name = "sync_batch_norm", .type = Type::kBool, .fallback = "", .optional = true},
        {"timeout_s", Type::kFloat, "600", 1, 604800},
        count("threads", "auto", 1, 1024, {"auto"})}},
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
  add("data", data_keys());
  for (const auto& [section, keys] : fixed_sections()) add(section, keys);
  for (const auto& [section, keys] : eval_keys()) add(section, keys);
  return paths;
}

class SettingsReader {
 public:
  SettingsReader(const Node& config, Problems& problems) : config_(config), problems_(problems) {}

  Settings read() {
    const Options top = read_fixed(
        "", config_,
        {"data", "method", "trunk", "optimizer", "train", "eval", "modules", "rehearsal", "plugins", "packs"});
    settings_.seed = static_cast<uint64_t>(top.integer("seed"));
    settings_.written = top.written();
    read_data(reading_);
    read_model(reading_);
    read_train();
    read_eval(reading_);
    read_modules();
    settings_.rehearsal = read_written("rehearsal");
    return std::move(settings_);
  }

 private:
  Options read_fixed(const std::string& path, const Node& node, Names read_elsewhere = {}) {
    return read_section({path, fixed_sections().at(path), std::move(read_elsewhere), paths_}, node, problems_);
  }

  Options read_written(const std::string& path) {
    Options options = read_fixed(path, config_[path]);
    settings_.written.set(path, options.written());
    return options;
  }

  void read_train() {
    const Options& train = settings_.train = read_written("train");
    settings_.knobs["loss_weight"] = train.number("loss_weight");
    if (train.text("precision") == "int16" && train.text("device") == "cuda") {
      problems_.push_back({train["precision"].origin.prefix() +
                               "train.precision is int16, and train.device is cuda, expected a CPU with AVX2",
                           "set train.precision to auto"});
    }
    const int64_t batch = train.integer("batch_size");
    const int64_t micro_batches = train.integer("accumulate");
    if (batch % micro_batches == 0 && batch / micro_batches >= 2) return;
    problems_.push_back({fmt::format("{}train.accumulate is {}, expected it to divide train.batch_size, {}, into equal "
                                     "parts of at least 2 images",
                                     train["accumulate"].origin.prefix(), micro_batches, batch),
                         fmt::format("change one of them, as in batch_size: {}",
                                     std::max<int64_t>(2, batch / micro_batches) * micro_batches)});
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

  const Node& config_;
  Problems& problems_;
  Names paths_ = every_path();
  Settings settings_;
  Reading reading_{config_, settings_, paths_, problems_};
};

}  // namespace

std::vector<ListedKey> every_key() {
  std::vector<ListedKey> all;
  const auto add = [&](const std::string& section, const std::vector<Key>& keys, const std::string& owner = "") {
    for (const Key& key : keys) all.push_back({section.empty() ? key.name : section + "." + key.name, key, owner});
  };
  for (const auto& [section, keys] : fixed_sections()) add(section, keys);
  for (const auto& [section, keys] : eval_keys()) add(section, keys);
  add("data", data_keys());
  add("data", source_keys());
  const auto add_specs = [&](const std::string& section, const auto& specs) {
    add(section, {choice("name", names_of(specs, &ComponentSpec::name))});
    for (const ComponentSpec& each : specs) add(section, each.keys, each.name);
  };
  add_specs("method", methods());
  add_specs("trunk", trunks());
  add_specs("optimizer", optimizers());
  for (const ComponentSpec& each : view_operations()) add("method.views.*." + each.name, each.keys);
  add("modules.*", module_attributes());
  return all;
}

Names Settings::metrics() const {
  Names names = {"loss", "lr", "images_per_s"};
  if (train.text("precision") == "fp16") names.emplace_back("loss_scale");
  for (const std::string& score : eval.scores()) names.push_back(score);
  for (const std::string& score : eval.baseline ? eval.scores() : Names{}) names.push_back("baseline/" + score);
  return names;
}

Settings read_settings(const Node& config, Problems& problems) { return SettingsReader(config, problems).read(); }

}  // namespace core

#include <fmt/format.h>

#include <algorithm>

#include "core/config/key_kinds.hpp"
#include "core/config/sections.hpp"

namespace core {
namespace {

bool is_turned_off(const Node& node) { return parse_bool(node.text) == false; }

Key optional_count(std::string name, double min) {
  return {.name = std::move(name), .type = Type::kInt, .fallback = "", .min = min, .optional = true};
}

bool has_test_images(const Options& data) { return data.has("test") || data.has("holdout"); }

// One that is `usual` is on wherever there are test images, unless it is turned off.
std::optional<Options> read_score(const Reading& reading, const std::string& name, bool is_usual, Node& written) {
  const Node& node = reading.config["eval"][name];
  const std::string path = "eval." + name;
  const bool has_test = has_test_images(reading.settings.data);
  written.set(name, Node::scalar("off"));
  if (is_turned_off(reading.config["eval"]) || is_turned_off(node) || (node.is_null() && !(has_test && is_usual)))
    return std::nullopt;
  if (!has_test) {
    reading.problems.push_back({fmt::format("{}{} needs data.test, which is not set", node.origin.prefix(), path),
                                fmt::format("set data.test or data.holdout, or set {} to off", path)});
  }
  Options options = read_section({path, eval_keys().at(path), {}, reading.paths}, parse_bool(node.text) ? Node{} : node,
                                 reading.problems);
  written.set(name, options.written());
  return options;
}

void check_eval(const Reading& reading, const Options& section) {
  const Settings& settings = reading.settings;
  const Options& data = settings.data;
  const auto refuse = [&](const Setting& setting, const std::string& text, const std::string& fix) {
    reading.problems.push_back({setting.origin.prefix() + text, fix});
  };
  if (data.has("test") && data.has("holdout"))
    refuse(data["holdout"], "data.holdout and data.test both name the test images", "add --set data.holdout=");
  if (data.has("eval_train") && !has_test_images(data))
    refuse(data["eval_train"], "data.eval_train needs images to test on", "set data.holdout to 0.2, or set data.test");
  if (settings.eval.baseline && !settings.eval.is_on())
    refuse(section["baseline"], "eval.baseline has no score to take",
           "set eval.rank_me to on, or set data.test or data.holdout");
  if (settings.eval.from_teacher && !settings.knobs.contains("teacher_momentum")) {
    refuse(section["from"],
           fmt::format("eval.from is teacher, and {} keeps no average of the student", settings.method.name),
           "set eval.from to student");
  }
}

}  // namespace

const std::map<std::string, std::vector<Key>>& eval_keys() {
  static const std::map<std::string, std::vector<Key>> all = {
      {"eval",
       {flag("baseline", false), flag("rank_me", false), choice("from", {"student", "teacher"}),
        optional_count("max_images", 2)}},
      {"eval.knn",
       {count("every_epochs", "1", 1, 1e6),
        optional_count("every_steps", 1),
        count("k", "20", 1, 1e6),
        {"temperature", Type::kFloat, "0.1", 1e-6}}},
      {"eval.linear", {count("iterations", "100", 1, 1e6), {"weight_decay", Type::kFloat, "1e-4", 0}}},
      {"eval.few_labels",
       {{.name = "per_class", .type = Type::kInt, .fallback = "5", .min = 1, .max = 1e6, .is_list = true},
        count("draws", "3", 1, 24),
        {"weight_decay", Type::kFloat, "1e-2", 0}}},
      {"eval.retrieval", {count("k", "10", 1, 1000)}}};
  return all;
}

void read_eval(const Reading& reading) {
  const Node& node = reading.config["eval"];
  const Options section =
      read_section({"eval", eval_keys().at("eval"), {"knn", "linear", "few_labels", "retrieval"}, reading.paths},
                   is_turned_off(node) ? Node{} : node, reading.problems);
  Node written = Node::map();
  reading.settings.eval = {read_score(reading, "knn", true, written),
                           read_score(reading, "linear", true, written),
                           read_score(reading, "few_labels", false, written),
                           read_score(reading, "retrieval", false, written),
                           section.flag("rank_me"),
                           section.flag("baseline"),
                           section.text("from") == "teacher",
                           section.integer_if_given("max_images")};
  overlay(written, section.written());
  reading.settings.written.set("eval", written);
  check_eval(reading, section);
}

Names EvalSettings::scores() const {
  Names names;
  if (knn) names.emplace_back("knn/top1");
  if (linear) names.emplace_back("linear/top1");
  for (const Scalar& each : few_labels ? (*few_labels)["per_class"].items : std::vector<Scalar>{}) {
    const std::string name = fmt::format("few_labels/{}/top1", std::get<int64_t>(each));
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  }
  if (retrieval) names.emplace_back("retrieval/map");
  if (rank_me) names.emplace_back("rank_me");
  return names;
}

}  // namespace core

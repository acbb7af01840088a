#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/config/key_kinds.hpp"
#include "core/config/kind_views.hpp"
#include "core/config/python_parts.hpp"
#include "core/config/sections.hpp"
#include "core/config/yaml.hpp"

namespace core {
namespace {

constexpr size_t kMaxViews = 64;
constexpr double kLargestPercentage = 400;

// An operation is its name alone, or `name: {keys}`.
std::optional<Component> read_operation(const Reading& reading, const Node& item) {
  const bool with_keys = item.is_map() && item.children.size() == 1;
  const std::string& name = with_keys ? item.children[0].key : item.text;
  const auto found = std::ranges::find(view_operations(), name, &ComponentSpec::name);
  if (found == view_operations().end()) {
    const Names known = names_of(view_operations(), &ComponentSpec::name);
    reading.problems.push_back(
        {fmt::format("{}an operation in method.views is {}, expected one of {}", item.origin.prefix(),
                     with_keys ? in_quotes(name) : item.described(), listed(known)),
         "write one per item, as in: - flip: {p: 0.5}", closest_note(name, known)});
    return std::nullopt;
  }
  const std::string path = "method.views." + name;
  Node keys = with_keys ? item.children[0] : Node{};
  for (const char* key : {"mean", "std"}) {
    const Setting& everywhere = reading.settings.data[std::string("normalize.") + key];
    if (name == "normalize" && !everywhere.items.empty()) keys.set(key, everywhere.written);
  }
  Component operation{name, read_section({path, found->keys}, keys, reading.problems), item.origin};
  for (const Key& key : found->keys) {
    if (key.length != 2 || std::ranges::is_sorted(operation.options.numbers(key.name))) continue;
    reading.problems.push_back(
        {fmt::format("{}{}.{} falls, expected [least, most]", item.origin.prefix(), path, key.name),
         "swap the two numbers"});
  }
  return operation;
}

// Gives them as they are written back.
Node read_operations(const Reading& reading, Node list, View& view) {
  const auto normalizes = [](const Node& item) {
    return item.text == "normalize" || item.find("normalize") != nullptr;
  };
  const Options& data = reading.settings.data;
  if ((data.has("normalize.mean") || data.has("normalize.std")) && std::ranges::none_of(list.children, normalizes))
    list.children.push_back(Node::scalar("normalize", list.origin));
  Node written = Node::list();
  for (const Node& item : list.children) {
    const std::optional<Component> operation = read_operation(reading, item);
    if (!operation) continue;
    const std::string subject = item.origin.prefix() + "method.views." + operation->name;
    if (operation->name == "resized_crop" && &item != &list.children.front()) {
      reading.problems.push_back(
          {subject + " follows another operation, expected it first in its view", "move it to the front"});
    } else if (operation->name == "normalize" && &item != &list.children.back()) {
      reading.problems.push_back(
          {subject + " is followed by another operation, expected it last in its view", "move it to the end"});
    } else if (has_python_operation(view) && operation->name != "normalize" && operation->name != kPythonOperation) {
      reading.problems.push_back(
          {subject + " follows a Python function, expected only normalize or another function there",
           "move it before the function"});
    }
    view.operations.push_back(*operation);
    written.children.emplace_back().set(operation->name, operation->options.written());
  }
  return written;
}

// Gives it as it is written back.
Node read_size(const Reading& reading, const Node& node, View& view) {
  if (node.is_null()) return Node::scalar("100%");
  const bool is_share = node.text.ends_with('%');
  const double number = parse_number(node.text.substr(0, node.text.find_last_not_of(" %") + 1)).value_or(0);
  if (is_share && number > 0 && number <= kLargestPercentage) {
    view.share = number / 100;
  } else if (!is_share && number >= 1 && number <= kMaxViewSize && number == std::floor(number)) {
    view.pixels = static_cast<int64_t>(number);
  } else {
    reading.problems.push_back(
        {fmt::format("{}method.views.size is {}, expected whole pixels from 1 to {}, or up to {}% of data.image_size",
                     node.origin.prefix(), node.described(), kMaxViewSize, kLargestPercentage),
         "write it as in size: 96, or size: 43%"});
  }
  return Node::scalar(fmt::format("{}{}", number, is_share ? "%" : ""));
}

// An item is a list of operations, or a mapping that also says how often and how large. Gives it as it is written back.
Node read_item(const Reading& reading, const Node& item) {
  std::vector<View>& views = reading.settings.views;
  const Node& operations = item.is_map() ? item["operations"] : item;
  View view;
  if (!operations.is_list()) {
    reading.problems.push_back(
        {fmt::format("{}a view in method.views is {}, expected a list of operations", item.origin.prefix(),
                     item.is_map() ? "a mapping without a list under operations" : item.described()),
         "write it as in [resized_crop, flip], or {repeat: 6, size: 96, operations: [resized_crop, flip]}"});
    views.push_back(view);
    return Node::list();
  }
  Node written = read_operations(reading, operations, view);
  int64_t repeat = 1;
  if (item.is_map()) {
    const Section section{"method.views", {count("repeat", "1", 0, kMaxViews)}, {"size", "operations"}};
    const Options options = read_section(section, item, reading.problems);
    repeat = options.integer("repeat");
    Node mapping = options.written();
    mapping.set("size", read_size(reading, item["size"], view));
    mapping.set("operations", std::move(written));
    written = std::move(mapping);
  }
  views.insert(views.end(), static_cast<size_t>(repeat), view);
  return written;
}

Key probability(std::string fallback) { return number("p", std::move(fallback), 0, 1); }

}  // namespace

const std::vector<ComponentSpec>& view_operations() {
  static const std::vector<ComponentSpec> all = {
      {"resized_crop",
       {probability("1"), numbers("scale", "0.3, 1", 1e-4, 1, 2),
        numbers("ratio", "0.75, 1.3333333333333333", 0.01, 100, 2), choice("interpolation", {"bilinear", "bicubic"})}},
      {"flip", {probability("0.5")}},
      {"vertical_flip", {probability("0.5")}},
      {"rotate", {probability("0.5"), numbers("degrees", "-30, 30", -360, 360, 2)}},
      {"quarter_turn", {probability("0.75")}},
      {"color_jitter",
       {probability("0.8"), number("brightness", "0.4", 0, 10), number("contrast", "0.4", 0, 10),
        number("saturation", "0.4", 0, 10), number("hue", "0.1", 0, 0.5)}},
      {"grayscale", {probability("0.2")}},
      {"blur", {probability("0.5"), numbers("sigma", "0.1, 2", 0.01, 100, 2)}},
      {"solarize", {probability("0.2"), number("threshold", "0.5", 0, 1)}},
      {"noise", {probability("0.5"), number("sigma", "0.1", 0, 1e6)}},
      {kPythonOperation, {probability("1"), target_key("function", ""), args_key("the function")}},
      {"normalize", {numbers("mean", "0.5", -1e6, 1e6, 0), numbers("std", "0.25", 1e-6, 1e6, 0)}},
  };
  return all;
}

int64_t View::size(int64_t image_size) const {
  if (pixels > 0) return pixels;
  if (share == 1) return image_size;
  const int64_t multiples = std::llround(share * static_cast<double>(image_size) / static_cast<double>(multiple));
  return std::max<int64_t>(1, multiples) * multiple;
}

const Component* View::normalization() const {
  return !operations.empty() && operations.back().name == "normalize" ? &operations.back() : nullptr;
}

void read_views(const Reading& reading, const std::string& default_views, size_t least, size_t most) {
  Node node = reading.config["method"]["views"];
  if (node.is_null()) {
    node = views_for_kind(parse_yaml(default_views, std::make_shared<const Source>(), reading.problems),
                          reading.settings.data);
  }
  most = std::min(most, kMaxViews);
  const bool is_list = node.is_list() && node.children.size() <= kMaxViews;
  Node written = Node::list();
  for (const Node& item : is_list ? node.children : std::vector<Node>{})
    written.children.push_back(read_item(reading, item));

  const size_t views = is_list ? reading.settings.views.size() : node.children.size();
  if (!is_list || views < least || views > most) {
    reading.problems.push_back(
        {fmt::format("{}method.views {}, expected a list of {} lists of operations", node.origin.prefix(),
                     node.is_list() ? "has " + counted(static_cast<int64_t>(views), "view") : "is " + node.described(),
                     least == most ? std::to_string(least) : fmt::format("{} to {}", least, most)),
         "write it as in: views: " + default_views});
  }
  Node section = reading.settings.written["method"];
  section.set("views", written);
  reading.settings.written.set("method", section);
}

}  // namespace core

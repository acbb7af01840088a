#include "core/config/node.hpp"

#include <algorithm>

#include "core/base/text.hpp"

namespace core {
namespace {

std::string one_line(const Node& node) {
  if (node.is_null()) return "unset";
  if (node.is_scalar()) return node.text;
  std::string items;
  for (const Node& child : node.children) {
    items += (items.empty() ? "" : ", ") + (node.is_map() ? child.key + ": " : "") + one_line(child);
  }
  return node.is_map() ? "{" + items + "}" : "[" + items + "]";
}

void compare(const Node& before, const Node& after, const std::string& key, std::vector<Difference>& found) {
  if (!before.is_map() || !after.is_map()) {
    if (one_line(before) != one_line(after)) found.push_back({key, one_line(before), one_line(after)});
    return;
  }
  const std::string prefix = key.empty() ? "" : key + ".";
  for (const Node& child : before.children) compare(child, after[child.key], prefix + child.key, found);
  for (const Node& child : after.children) {
    if (before.find(child.key) == nullptr) compare(Node{}, child, prefix + child.key, found);
  }
}

}  // namespace

std::string Origin::prefix() const {
  if (!source) return "";
  return source->name + (line > 0 ? ":" + std::to_string(line) : "") + ": ";
}

Node Node::scalar(std::string text, Origin origin) {
  return {.kind = Kind::kScalar, .text = std::move(text), .origin = std::move(origin)};
}

const Node* Node::find(std::string_view name) const {
  const auto found = std::ranges::find(children, name, &Node::key);
  return is_map() && found != children.end() ? &*found : nullptr;
}

const Node& Node::operator[](std::string_view name) const {
  static const Node null;
  const Node* child = find(name);
  return child != nullptr ? *child : null;
}

Node& Node::set(std::string name, Node value) {
  kind = Kind::kMap;
  const auto found = std::ranges::find(children, name, &Node::key);
  value.key = std::move(name);
  return found != children.end() ? *found = std::move(value) : children.emplace_back(std::move(value));
}

void Node::erase(std::string_view name) {
  std::erase_if(children, [&](const Node& child) { return child.key == name; });
}

std::string Node::described() const {
  if (is_scalar()) return in_quotes(text);
  if (is_null()) return "empty";
  return is_list() ? "a list" : "a mapping";
}

void overlay(Node& base, const Node& top) {
  if (!base.is_map() || !top.is_map()) {
    base = top;
    return;
  }
  for (const Node& child : top.children) {
    const auto found = std::ranges::find(base.children, child.key, &Node::key);
    if (found == base.children.end()) {
      base.children.push_back(child);
    } else {
      overlay(*found, child);
    }
  }
}

std::vector<Difference> differences(const Node& before, const Node& after) {
  std::vector<Difference> found;
  compare(before, after, "", found);
  return found;
}

}  // namespace core

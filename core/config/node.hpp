// A config as a tree of text, in which every value knows where it was written.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/files.hpp"

namespace core {

// A file, or a flag such as --set.
struct Source {
  std::string name;
  fs::path folder;  // where its relative paths start
};

struct Origin {
  std::shared_ptr<const Source> source{};  // null for a default
  int line = 0;                            // from 1; 0 for a flag

  // "run.yaml:14: ", "--set: ", or nothing for a default: the start of a message.
  std::string prefix() const;
  fs::path folder() const { return source ? source->folder : fs::path(); }
};

struct Node {
  enum class Kind { kNull, kScalar, kList, kMap };

  Kind kind = Kind::kNull;
  std::string key{};  // its name in the map that holds it
  std::string text{};
  std::vector<Node> children{};  // in the order written
  Origin origin{};

  static Node scalar(std::string text, Origin origin = {});
  static Node list() { return {Kind::kList}; }
  static Node map() { return {Kind::kMap}; }

  bool is_null() const { return kind == Kind::kNull; }
  bool is_scalar() const { return kind == Kind::kScalar; }
  bool is_list() const { return kind == Kind::kList; }
  bool is_map() const { return kind == Kind::kMap; }

  const Node* find(std::string_view name) const;

  // The child of that name, or a null node.
  const Node& operator[](std::string_view name) const;

  // Adds or replaces a child.
  Node& set(std::string name, Node value);
  void erase(std::string_view name);

  // For messages: "'abc'", "a list", "a mapping" or "empty".
  std::string described() const;
};

// Lays `top` over `base`. Mappings merge key by key, and anything else replaces.
void overlay(Node& base, const Node& top);

struct Difference {
  std::string key;
  std::string before;
  std::string after;
};

// The dotted keys under which two trees differ.
std::vector<Difference> differences(const Node& before, const Node& after);

}  // namespace core

#include "core/config/yaml.hpp"

#include <fmt/format.h>
#include <yaml-cpp/emitter.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <optional>
#include <sstream>

#include "core/base/text.hpp"

namespace core {
namespace {

// Builds the tree from the parser's events. yaml-cpp's own tree would hide repeated keys, and has no limits.
class Builder : public YAML::EventHandler {
 public:
  Builder(std::shared_ptr<const Source> source, Problems& problems) : source_(std::move(source)), problems_(problems) {}

  Node take() { return std::move(root_); }
  Origin at(const YAML::Mark& mark) const { return {source_, source_->name.starts_with("--") ? 0 : mark.line + 1}; }

  void OnDocumentStart(const YAML::Mark& mark) override {
    anchors_.clear();
    spend({.origin = at(mark)}, 0);
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { leaf({.origin = at(mark)}, anchor); }
  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& value) override {
    leaf(Node::scalar(value, at(mark)), anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) refuse(at(mark), "an alias stands inside its own anchor", "write the value out");
    Node copy = found->second;
    copy.origin = at(mark);
    leaf(std::move(copy), 0);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open({.kind = Node::Kind::kList, .origin = at(mark)}, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open({.kind = Node::Kind::kMap, .origin = at(mark)}, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Open {
    Node node;
    YAML::anchor_t anchor;
    std::optional<Node> key{};
    std::vector<Node> merged{};  // the values of `<<`
  };

  [[noreturn]] static void refuse(const Origin& origin, const std::string& text, std::string fix) {
    throw Refusal(Problem{origin.prefix() + text, std::move(fix)});
  }

  // Long text counts as several nodes, so that aliases cannot multiply it either.
  void spend(const Node& node, size_t depth) {
    spent_ += 1 + (node.text.size() + node.key.size()) / 256;
    if (spent_ > kMaxConfigNodes) {
      refuse(node.origin,
             fmt::format("with its aliases written out, the config is past the limit of {} values", kMaxConfigNodes),
             "use fewer values or aliases");
    }
    if (depth > kMaxConfigDepth) {
      refuse(node.origin, fmt::format("the nesting is past the limit of {} levels", kMaxConfigDepth), "flatten it");
    }
    for (const Node& child : node.children) spend(child, depth + 1);
  }

  void leaf(Node node, YAML::anchor_t anchor) {
    spend(node, open_.size());
    place(std::move(node), anchor);
  }

  void open(Node node, YAML::anchor_t anchor) {
    spend(node, open_.size() + 1);
    open_.push_back({std::move(node), anchor});
  }

  void close() {
    Open done = std::move(open_.back());
    open_.pop_back();
    for (const Node& other : done.merged) {
      if (!other.is_map())
        refuse(other.origin, "<< is " + other.described() + ", expected a mapping", "write <<: *name");
      for (const Node& child : other.children) {
        if (done.node.find(child.key) == nullptr) add_child(done.node, child);
      }
    }
    place(std::move(done.node), done.anchor);
  }

  static void add_child(Node& map, Node child) {
    if (map.children.size() == kMaxConfigKeys) {
      refuse(child.origin, fmt::format("a mapping is past the limit of {} keys", kMaxConfigKeys), "use fewer keys");
    }
    map.children.push_back(std::move(child));
  }

  void place(Node node, YAML::anchor_t anchor) {
    if (anchor != 0) anchors_[anchor] = node;
    if (open_.empty()) {
      if (node.is_null()) return;  // such as after a closing `---`
      if (!root_.is_null())
        refuse(node.origin, "found a second YAML document, expected one", "remove the --- above it");
      root_ = std::move(node);
    } else if (open_.back().node.is_list()) {
      open_.back().node.children.push_back(std::move(node));
    } else if (std::optional<Node> key = std::exchange(open_.back().key, std::nullopt)) {
      place_in_map(open_.back(), *key, std::move(node));
    } else {
      if (!node.is_scalar())
        refuse(node.origin, "a key is " + node.described() + ", expected a name", "write key: value");
      open_.back().key = std::move(node);
    }
  }

  void place_in_map(Open& map, const Node& key, Node value) {
    value.key = key.text;
    value.origin = key.origin;
    if (key.text == "<<") {
      if (value.is_list()) map.merged.insert(map.merged.end(), value.children.begin(), value.children.end());
      if (!value.is_list()) map.merged.push_back(std::move(value));
    } else if (const Node* first = map.node.find(key.text)) {
      problems_.push_back({fmt::format("{}the key {} is repeated; it first stands on line {}", key.origin.prefix(),
                                       in_quotes(key.text), std::max(1, first->origin.line)),
                           "keep one of them"});
    } else {
      add_child(map.node, std::move(value));
    }
  }

  std::shared_ptr<const Source> source_;
  Problems& problems_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Node> anchors_;
  Node root_;
  size_t spent_ = 0;
};

// Undoes what old editors, web pages and chats do to a config. Every line keeps its number.
std::string tidied(const std::string& text) {
  constexpr std::string_view kNoBreakSpace = "\xc2\xa0";
  if (text.find('\0') != std::string::npos) return text;  // UTF-16 or UTF-32, which the parser reads as it is
  std::string clean;
  for (std::string_view rest = text; !rest.empty();) {
    const bool starts_line = clean.empty() || clean.back() == '\n';
    const bool wants_space = starts_line || std::string_view(" :,-").find(clean.back()) != std::string_view::npos;
    if (starts_line && rest.starts_with("```")) clean += '#';
    if (wants_space && rest.starts_with(kNoBreakSpace)) {
      clean += ' ';
      rest.remove_prefix(kNoBreakSpace.size());
      continue;
    }
    clean += rest[0] == '\r' && !rest.starts_with("\r\n") ? '\n' : rest[0];
    rest.remove_prefix(1);
  }
  return clean;
}

void emit(YAML::Emitter& out, const Node& node, bool in_list) {
  if (node.is_null()) {
    out << YAML::Null;
  } else if (node.is_scalar()) {
    if (node.text.find("\xc2\xa0") != std::string::npos) out << YAML::DoubleQuoted;  // which escapes it
    out << node.text;
  } else if (node.is_list()) {
    if (std::ranges::all_of(node.children, &Node::is_scalar)) out << YAML::Flow;
    out << YAML::BeginSeq;
    for (const Node& child : node.children) emit(out, child, true);
    out << YAML::EndSeq;
  } else {
    if (node.children.empty() || (in_list && !node.key.empty())) out << YAML::Flow;
    out << YAML::BeginMap;
    for (const Node& child : node.children) {
      out << YAML::Key << child.key << YAML::Value;
      emit(out, child, in_list);
    }
    out << YAML::EndMap;
  }
}

}  // namespace

Node parse_yaml(const std::string& text, const std::shared_ptr<const Source>& source, Problems& problems) {
  Builder builder(source, problems);
  try {
    std::istringstream stream(tidied(text));
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    const bool has_tab = text.find("\n\t") != std::string::npos;
    throw Refusal(Problem{builder.at(error.mark).prefix() + "this is not valid YAML: " + error.msg,
                          has_tab ? "indent with spaces, not tabs"
                                  : "check the indentation, brackets and quotes there and on the line before"});
  }
  return builder.take();
}

std::string to_yaml(const Node& node) {
  YAML::Emitter out;
  emit(out, node, false);
  return std::string(out.c_str()) + "\n";
}

}  // namespace core

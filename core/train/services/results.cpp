// host.config, host.summary, host.add_result and host.results.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/train/services/host.hpp"
#include "core/train/summary.hpp"

namespace core {
namespace {

// A list of plain values is one value, and the items of any other are numbered.
void flatten(const Node& node, const std::string& key, Arena& arena, std::vector<sslrun_value>& pairs) {
  if (node.is_scalar()) return pairs.push_back(arena.texts({key, node.text}));
  if (node.is_list() && std::ranges::all_of(node.children, &Node::is_scalar))
    return pairs.push_back(
        arena.texts({key, fmt::format("[{}]", fmt::join(names_of(node.children, &Node::text), ", "))}));
  for (size_t i = 0; i < node.children.size(); ++i) {
    const Node& child = node.children[i];
    flatten(child, (key.empty() ? "" : key + ".") + (node.is_list() ? std::to_string(i) : child.key), arena, pairs);
  }
}

}  // namespace

void offer_results(const Host& host) {
  Runtime& runtime = host.runtime;
  Arena& arena = runtime.dispatcher().arena();
  RunState& state = host.state;
  runtime.offer("config", [&arena, &config = host.plan.config](Arguments) {
    std::vector<sslrun_value> pairs;
    flatten(config, "", arena, pairs);
    return arena.list(pairs);
  });
  runtime.offer("summary", [&arena, summary = host.summary](Arguments) { return arena.text(summary()); });
  runtime.offer_action("add_result", [&results = state.position.results](Arguments arguments) {
    constexpr size_t kMostResults = 10000;
    const std::string file = arguments[0].as.str;
    if (file.empty() || !is_plain_text(file))
      throw std::runtime_error(fmt::format("the path is {}, expected one in UTF-8", in_quotes(file)));
    if (std::ranges::count(results, file) > 0) return;
    // A run is not worth failing for that, so the oldest gives way.
    if (results.size() == kMostResults) results.erase(results.begin());
    results.push_back(file);
  });
  runtime.offer("results", [&](Arguments) { return arena.texts(existing_results(state)); });
}

}  // namespace core

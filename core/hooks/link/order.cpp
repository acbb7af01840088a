#include "core/hooks/link/order.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace core {
namespace {

// Each instance has edges to those that must come first, with the reason.
class Graph {
 public:
  explicit Graph(size_t size) : edges_(size), marks_(size) {}

  void add(size_t first, size_t then, std::string reason) { edges_[then].emplace(first, std::move(reason)); }

  // Gives way to the edges that there are, if it would close a cycle.
  void prefer(size_t first, size_t then) {
    std::vector<size_t> before = {first};
    for (size_t i = 0; i < before.size(); ++i) {
      for (const auto& [earlier, reason] : edges_[before[i]]) {
        if (std::ranges::count(before, earlier) == 0) before.push_back(earlier);
      }
    }
    if (std::ranges::count(before, then) == 0) add(first, then, "");
  }

  // Keeps the listed order where no edge says otherwise. `cycle` gets the reasons that make up the first cycle.
  std::vector<size_t> sorted(Names& cycle) {
    for (size_t node = 0; node < edges_.size(); ++node) visit(node, cycle);
    return order_;
  }

 private:
  enum class Mark { kNew, kOpen, kDone };

  void visit(size_t node, Names& cycle) {
    if (marks_[node] == Mark::kOpen && cycle.empty()) {
      auto step = std::ranges::find(path_, node, &Step::first);
      for (; step != path_.end(); ++step) cycle.push_back(*step->second);
    }
    if (marks_[node] != Mark::kNew) return;
    marks_[node] = Mark::kOpen;
    for (const auto& [first, reason] : edges_[node]) {
      path_.emplace_back(node, &reason);
      visit(first, cycle);
      path_.pop_back();
    }
    marks_[node] = Mark::kDone;
    order_.push_back(node);
  }

  using Step = std::pair<size_t, const std::string*>;

  std::vector<std::map<size_t, std::string>> edges_;
  std::vector<Mark> marks_;
  std::vector<Step> path_;
  std::vector<size_t> order_;
};

Names written_by(const Instance& instance) {
  Names names = instance.named_by(Role::kWrites);
  std::ranges::copy(instance.named_by(Role::kWritesEach), std::back_inserter(names));
  return names;
}

// One that only gives comes before those that take it, so that nothing of on_end is too late for them.
void add_service_edges(const Instances& instances, const Names& giving, const std::string& taking, Graph& graph) {
  for (size_t giver = 0; giver < instances.size(); ++giver) {
    const Manifest& manifest = instances[giver].manifest();
    const auto gives = [&](const std::string& service) { return manifest.needs(service); };
    if (manifest.needs(taking) || std::ranges::none_of(giving, gives)) continue;
    for (size_t taker = 0; taker < instances.size(); ++taker) {
      if (instances[taker].manifest().needs(taking)) graph.prefer(giver, taker);
    }
  }
}

void add_metric_edges(const Instances& instances, Graph& graph) {
  std::map<std::string, size_t> writers;
  for (size_t i = 0; i < instances.size(); ++i) {
    for (const std::string& metric : written_by(instances[i])) writers.emplace(metric, i);
    for (const Instance& reader : instances) {
      for (const std::string& metric : reader.named_by(Role::kReads)) {
        if (instances[i].writes(metric)) writers.emplace(metric, i);
      }
    }
  }
  const auto reads_all = [&](size_t i) { return instances[i].manifest().needs("host.metrics"); };
  for (size_t reader = 0; reader < instances.size(); ++reader) {
    Names read = instances[reader].named_by(Role::kReads);
    if (reads_all(reader)) {
      // Two hooks that each read all and write some could not both come first, so they keep the listed order.
      const bool writes = !written_by(instances[reader]).empty();
      for (const auto& [metric, writer] : writers) {
        if (!writes || !reads_all(writer)) read.push_back(metric);
      }
    }
    for (const std::string& metric : read) {
      const auto writer = writers.find(metric);
      if (writer == writers.end() || writer->second == reader) continue;
      graph.add(writer->second, reader,
                fmt::format("'{}' reads {}, which '{}' writes", instances[reader].name, metric,
                            instances[writer->second].name));
    }
  }
}

// A manifest names hooks, which need not be loaded. A config names instances, which must be.
void add_stated_edges(const Instances& instances, size_t self, bool before, Graph& graph, Problems& problems) {
  const Instance& instance = instances[self];
  const Names& declared = before ? instance.manifest().before : instance.manifest().after;
  const Names& wired = before ? instance.wiring.before : instance.wiring.after;
  const char* word = before ? "before" : "after";
  if (declared.empty() && wired.empty()) return;
  for (size_t other = 0; other < instances.size(); ++other) {
    const std::string& name = instances[other].name;
    const auto stated = std::ranges::count(wired, name) + std::ranges::count(declared, name) +
                        std::ranges::count(declared, instances[other].manifest().name);
    if (stated == 0 || other == self) continue;
    graph.add(before ? self : other, before ? other : self,
              fmt::format("'{}' is to run {} '{}'", instance.name, word, name));
  }
  const Names loaded = names_of(instances, &Instance::name);
  for (const std::string& name : wired) {
    if (std::ranges::count(loaded, name) > 0) continue;
    problems.push_back({fmt::format("{}plugins.{}.wiring.{} names {}, which is not loaded",
                                    instance.wiring.origin.prefix(), instance.name, word, in_quotes(name)),
                        "name one of: " + listed(loaded), closest_note(name, loaded)});
  }
}

}  // namespace

void refuse_circular_requirements(const Instances& instances, Problems& problems) {
  Graph graph(instances.size());
  for (size_t caller = 0; caller < instances.size(); ++caller) {
    const Instance& instance = instances[caller];
    for (size_t i = 0; i < instance.providers.size(); ++i) {
      const auto provider = std::ranges::find(instances, instance.providers[i], &Instance::name);
      if (provider == instances.end()) continue;
      graph.add(static_cast<size_t>(provider - instances.begin()), caller,
                fmt::format("'{}' requires {} of '{}'", instance.name, instance.manifest().requirements[i].spelt(),
                            provider->name));
    }
  }
  Names cycle;
  graph.sorted(cycle);
  if (!cycle.empty()) {
    problems.push_back({"the hooks' requirements form a cycle", "move what they share into a hook of its own", cycle});
  }
}

void put_in_order(Instances& instances, Problems& problems) {
  Graph graph(instances.size());
  add_metric_edges(instances, graph);
  for (size_t i = 0; i < instances.size(); ++i) {
    for (const bool before : {true, false}) add_stated_edges(instances, i, before, graph, problems);
  }
  add_service_edges(instances, {"host.log_image", "host.log_histogram", "host.log_text"}, "host.media", graph);
  add_service_edges(instances, {"host.add_result"}, "host.results", graph);
  add_service_edges(instances, {"host.add_result"}, "host.upload", graph);
  Names cycle;
  Instances sorted;
  for (const size_t i : graph.sorted(cycle)) sorted.push_back(std::move(instances[i]));
  instances = std::move(sorted);
  if (!cycle.empty()) {
    problems.push_back(
        {"the hooks' order has a cycle, so none of these can run first", "remove one of the constraints", cycle});
  }
}

}  // namespace core

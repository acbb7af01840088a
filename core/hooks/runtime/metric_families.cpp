#include "core/hooks/runtime/metric_families.hpp"

#include <fmt/format.h>

namespace core {
namespace {

constexpr size_t kMostMembers = 10000;

Names items_as_text(const Setting& list) {
  Names items;
  for (const Scalar& item : list.items)
    items.push_back(std::visit([](const auto& each) { return fmt::format("{}", each); }, item));
  return items;
}

// Loggers count on names that need no escapes.
std::string as_metric_name(std::string name) {
  std::ranges::replace_if(name, [](char letter) { return !is_name({&letter, 1}, "/.-"); }, '_');
  return name;
}

}  // namespace

Members add_family(Scalars& scalars, const Instance& instance, const OptionSpec& family, const Selection* source,
                   const TensorTable& tensors) {
  Names keys = source == nullptr ? items_as_text(instance.options[family.each]) : source->modules.value_or(Names{});
  const bool are_tensors = source != nullptr && !source->modules;
  if (are_tensors) {
    for (const size_t id : source->ids) keys.push_back(tensors.name(id));
  }
  const std::string subject = instance.subject_of(*instance.manifest().find_option(family.each));
  if (keys.size() > kMostMembers) {
    throw Refusal(Problem{fmt::format("{} gives {} metrics, past the limit of {}", subject, keys.size(), kMostMembers),
                          "name fewer"});
  }
  Members members;
  std::set<std::string> names;
  for (const std::string& key : keys) {
    const std::string member = are_tensors ? key.substr(key.find('.') + 1) : key;
    const std::string name = instance.options.text(family.key.name) + "/" + as_metric_name(member);
    if (!names.insert(name).second)
      throw Refusal(Problem{fmt::format("{} gives the metric {} twice", subject, name), "leave one of the two out"});
    members[key] = members[member] = scalars.metrics.size();
    scalars.metrics.push_back({.name = name, .is_member = true});
  }
  return members;
}

void check_members_read(Scalars& scalars, const Instances& instances, Problems& problems) {
  for (const Instance& reader : instances) {
    for (const std::string& metric : reader.named_by(Role::kReads)) {
      const auto writes_it = [&](const Instance& each) { return each.writes(metric); };
      if (scalars.find(metric) != nullptr || std::ranges::none_of(instances, writes_it)) continue;
      const Names known = names_of(scalars.metrics, &Metric::name);
      problems.push_back(
          {fmt::format("hook '{}' reads {}, which this run never produces", reader.name, in_quotes(metric)),
           "use one of this run's metrics: " + listed(known), closest_note(metric, known)});
    }
  }
}

}  // namespace core

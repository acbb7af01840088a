#include "core/model/weights_fit.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace core {
namespace {

constexpr size_t kMostShown = 400;  // names of one kind: all of a ResNet-50's

bool may_be_missing(const std::string& name) {
  return name.ends_with("num_batches_tracked") || name == "mask_token" || name.find(".lora_") != std::string::npos;
}

bool may_be_left_over(const std::string& name) {
  constexpr std::array kStarts = {"fc.", "head.", "heads.", "classifier.", "pooler.", "decoder", "mask_token"};
  return std::ranges::any_of(kStarts, [&](const char* start) { return name.starts_with(start); });
}

// What stands before most of the trunk's names, unless that is nothing.
std::optional<std::string> likely_prefix(const Names& found, const Layout& layout) {
  std::map<std::string, int64_t> counts;
  for (const std::string& name : found) {
    for (size_t start = 0; start < name.size(); start = std::min(name.find('.', start), name.size()) + 1) {
      if (layout.contains(name.substr(start))) ++counts[name.substr(0, start)];
    }
  }
  const auto best = std::ranges::max_element(counts, {}, &decltype(counts)::value_type::second);
  if (best == counts.end() || best->first.empty() || 2 * best->second <= std::ssize(layout)) return std::nullopt;
  return best->first;
}

bool can_resize(const std::string& name, const Shape& found, const Shape& expected) {
  if (name != "pos_embed" || found.size() != 3 || expected.size() != 3) return false;
  const auto is_square = [](int64_t tokens) {
    const auto side = std::llround(std::sqrt(std::max<int64_t>(tokens - 1, 1)));
    return 1 + (side * side) == tokens;
  };
  return found[0] == 1 && is_square(found[1]) && is_square(expected[1]) && found[2] == expected[2];
}

// The first layer tells which keys the file was made with.
std::string fix_for_first_layer(const Weights& weights, const Layout& layout) {
  for (const auto& [name, expected] : layout) {
    if (!is_first_layer(name) || !weights.tensors.contains(name)) continue;
    const Shape& found = weights.tensors.at(name).shape;
    if (found.size() != 4 || expected.size() != 4) continue;
    if (found[1] != expected[1]) {
      return fmt::format(
          "set data.channels to {}; or, to train on the images' own channels, set {}.adapt_channels to true", found[1],
          weights.section);
    }
    if (found[2] == expected[2]) continue;
    if (name == "conv1.weight") return fmt::format("set {}.small_stem to {}", weights.section, found[2] == 3);
    return fmt::format("set {}.patch_size to {}", weights.section, found[2]);
  }
  return fmt::format("choose the trunk that these weights were made for, or leave out {}.name, so that they tell it",
                     weights.section);
}

bool differs_in_channels(const std::string& name, Shape found, const Shape& expected) {
  if (!is_first_layer(name) || found.size() != 4 || expected.size() != 4 || found[1] == 0) return false;
  found[1] = expected[1];
  return found == expected;
}

}  // namespace

bool is_first_layer(const std::string& name) {
  return name == "layer1.conv.weight" || name == "conv1.weight" || name == "patch_embed.proj.weight";
}

void check_weights(const Weights& weights, const Layout& layout, const Component& trunk) {
  const bool adapts = trunk.options.flag("adapt_channels");
  const Names floats = {"F32", "F16", "BF16", "F64"};
  Names missing;
  Names unexpected;
  Names unlike;
  for (const auto& [name, shape] : layout) {
    if (!weights.tensors.contains(name) && !may_be_missing(name)) missing.push_back(name);
  }
  for (const auto& [name, tensor] : weights.tensors) {
    const auto expected = layout.find(name);
    if (expected == layout.end()) {
      if (!may_be_left_over(name) && tensor.count() > 0) unexpected.push_back(name);
    } else if (tensor.shape != expected->second && !can_resize(name, tensor.shape, expected->second) &&
               !(adapts && differs_in_channels(name, tensor.shape, expected->second))) {
      unlike.push_back(fmt::format("wrong shape: {} is {}, expected {}", name, tensor.shape, expected->second));
    } else if (std::ranges::count(floats, tensor.type) == 0 && tensor.type != "I64") {
      unlike.push_back(fmt::format("wrong type: {} is {}, expected one of {}", name, tensor.type, listed(floats)));
    }
  }
  if (missing.empty() && unexpected.empty() && unlike.empty()) return;

  Problem problem{
      fmt::format("{} does not fit the trunk: {} missing, {} unexpected, {} of another shape or type", weights.subject,
                  counted(std::ssize(missing), "tensor"), unexpected.size(), unlike.size()),
      fix_for_first_layer(weights, layout)};
  const std::optional<std::string> prefix = likely_prefix(keys_of(weights.tensors), layout);
  if (prefix)
    problem.fix = fmt::format("the trunk's names follow {0}, so add {0} to {1}.weights_prefix", in_quotes(*prefix),
                              weights.section);
  // With a prefix every name is wrong in the same way, and a few of them show it.
  const size_t most = prefix ? 4 : kMostShown;
  if (!missing.empty()) problem.notes.push_back("missing: " + listed(missing, most));
  if (!unexpected.empty()) problem.notes.push_back("unexpected: " + listed(unexpected, most));
  std::ranges::copy_n(unlike.begin(), std::min(std::ssize(unlike), static_cast<ptrdiff_t>(most)),
                      std::back_inserter(problem.notes));
  throw Refusal(problem);
}

}  // namespace core

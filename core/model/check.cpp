#include "core/model/check.hpp"

#include <fmt/format.h>

#include "core/config/yaml.hpp"
#include "core/model/weights.hpp"

namespace core {
namespace {

// These keys change what a trunk computes, and no tensor's shape.
void compare_with_their_run(const Weights& weights, const Component& trunk, Names& warnings) {
  Problems ignored;
  const Node theirs = parse_yaml(weights.config, std::make_shared<const Source>(), ignored)["trunk"];
  const Node own = trunk.options.written();
  for (const char* key : {"heads", "pool"}) {
    if (theirs[key].is_null() || own[key].is_null() || theirs[key].text == own[key].text) continue;
    warnings.push_back(
        fmt::format("{0} was trained with trunk.{1} {2}, and this trunk has {3}, which gives other features; "
                    "set trunk.{1} to {2}",
                    weights.subject, key, theirs[key].text, own[key].text));
  }
}

}  // namespace

std::optional<Layout> layout_of(const Component& trunk, int64_t channels, int64_t image_size) {
  const auto layout = find_spec(trunks(), trunk.name)->layout;
  return layout != nullptr ? std::optional(layout(trunk, channels, image_size)) : std::nullopt;
}

void check_model(const Settings& settings, int64_t channels, int64_t image_size, Problems& problems, Names& warnings) {
  const Component& trunk = settings.trunk;
  if (SSLRUN_HAS_CUDA == 0 && settings.train.text("device") == "cuda") {
    problems.push_back({settings.train["device"].origin.prefix() +
                            "train.device is cuda, and this ssl-run is built against a LibTorch without CUDA",
                        "set it to auto or cpu, or build with SSLRUN_DEVICE=cuda"});
  }
  if (const auto check = find_spec(trunks(), trunk.name)->check_inputs)
    collect(problems, [&] { check(settings, image_size); });
  if (!trunk.options.has("weights")) return;
  collect(problems, [&] {
    const Weights weights = read_weights(trunk.options);
    if (const std::optional<Layout> layout = layout_of(trunk, channels, image_size)) check_weights(weights, *layout);
    compare_with_their_run(weights, trunk, warnings);
  });
}

}  // namespace core

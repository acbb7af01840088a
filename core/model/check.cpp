#include "core/model/check.hpp"

#include "core/model/weights.hpp"

namespace core {

std::optional<Layout> layout_of(const Component& trunk, int64_t channels, int64_t image_size) {
  const auto layout = find_spec(trunks(), trunk.name)->layout;
  return layout != nullptr ? std::optional(layout(trunk, channels, image_size)) : std::nullopt;
}

void check_model(const Settings& settings, int64_t channels, int64_t image_size, Problems& problems) {
  const Component& trunk = settings.trunk;
  if (const auto check = find_spec(trunks(), trunk.name)->check_inputs)
    collect(problems, [&] { check(settings, image_size); });
  if (!trunk.options.has("weights")) return;
  collect(problems, [&] {
    const Weights weights = read_weights(trunk.options);
    if (const std::optional<Layout> layout = layout_of(trunk, channels, image_size)) check_weights(weights, *layout);
  });
}

}  // namespace core

#include "core/inference/exported_trunk.hpp"

#include "core/config/yaml.hpp"

namespace core {

ExportedTrunk::ExportedTrunk(const Checkpoint& checkpoint, const std::string& from)
    : weights(weights_of(checkpoint, from)),
      tensors(views_of(weights)),
      channels(checkpoint.record.channels),
      image_size(checkpoint.record.image_size),
      mean(channels, 0),
      deviation(channels, 1) {
  Problems ignored;
  settings = read_settings(parse_yaml(checkpoint.record.config, std::make_shared<const Source>(), ignored), ignored);
  if (settings.views.empty()) return;
  for (const Component& operation : settings.views.front().operations) {
    is_bicubic |= operation.name == "resized_crop" && operation.options.text("interpolation") == "bicubic";
    if (operation.name != "normalize") continue;
    const std::vector<double> means = operation.options.numbers("mean");
    const std::vector<double> deviations = operation.options.numbers("std");
    for (size_t channel = 0; channel < mean.size(); ++channel) {
      mean[channel] = means[channel % means.size()];
      deviation[channel] = deviations[channel % deviations.size()];
    }
  }
}

}  // namespace core

#include "core/inference/loading_code.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/base/json.hpp"
#include "core/config/components.hpp"
#include "core/config/settings.hpp"
#include "core/config/yaml.hpp"

namespace core {

Names loading_code(const Checkpoint& checkpoint, const SafeTensors& trunk, const std::string& file) {
  Problems ignored;
  const Node config = parse_yaml(checkpoint.record.config, std::make_shared<const Source>(), ignored)["trunk"];
  const TrunkSpec* spec = find_spec(trunks(), config["name"].text);
  if (spec == nullptr || spec->python == nullptr) return {};
  Layout exported;
  for (const auto& [name, tensor] : trunk.tensors) exported[name] = tensor.shape;
  Names lines = spec->python(config, exported);
  if (lines.empty()) return lines;
  // A string of JSON is one of Python too.
  const std::string literal = Json(file).dump(-1, ' ', false, Json::error_handler_t::replace);
  lines.push_back(fmt::format("model.load_state_dict(safetensors.torch.load_file({}))", literal));
  return lines;
}

std::string expected_inputs(const Checkpoint& checkpoint) {
  const CheckpointRecord& record = checkpoint.record;
  Problems ignored;
  const Settings settings =
      read_settings(parse_yaml(record.config, std::make_shared<const Source>(), ignored), ignored);
  const std::string images =
      fmt::format("it takes images of {0}x{1}x{1} with white at 1", record.channels, record.image_size);
  const Component* normalize = settings.views.empty() ? nullptr : settings.views.front().normalization();
  if (normalize == nullptr) return images + ", not normalized";
  return fmt::format("{}, normalized with mean {} and std {}", images, normalize->options.numbers("mean"),
                     normalize->options.numbers("std"));
}

}  // namespace core

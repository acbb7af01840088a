#include "core/models/loading_code.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "core/config/components.hpp"
#include "core/config/settings.hpp"
#include "core/config/yaml.hpp"
#include "core/store/json.hpp"

namespace core {
namespace {

Names resnet_code(const std::string& name, const Shape& stem) {
  Names lines = {fmt::format("model = torchvision.models.{}()", name), "model.fc = torch.nn.Identity()"};
  const bool is_small = stem[2] == 3;
  if (is_small || stem[1] != 3) {
    lines.push_back(fmt::format("model.conv1 = torch.nn.Conv2d({}, 64, {}, stride={}, padding={}, bias=False)", stem[1],
                                stem[2], is_small ? 1 : 2, stem[2] / 2));
  }
  if (is_small) lines.emplace_back("model.maxpool = torch.nn.Identity()");
  return lines;
}

// Only what differs from timm's model of that name is spelt out.
Names vit_code(const Node& config, const Shape& projection, const Shape& positions) {
  const std::string& name = config["name"].text;
  const std::vector<Key>& keys = std::ranges::find(trunks(), name, &Description::name)->keys;
  std::string arguments;
  const auto add = [&](std::string_view argument, const auto& value, const auto& usual) {
    if (value != usual) arguments += fmt::format(", {}={}", argument, value);
  };
  add("img_size", std::llround(std::sqrt(positions[1] - 1)) * projection[2], 224);
  add("patch_size", projection[2], 16);
  add("in_chans", projection[1], 3);
  for (const auto& [key, argument] : {std::pair{"width", "embed_dim"}, {"depth", "depth"}, {"heads", "num_heads"}})
    add(argument, config[key].text, std::ranges::find(keys, key, &Key::name)->fallback);
  if (config["pool"].text == "mean") arguments += R"(, global_pool="avg", fc_norm=False)";
  return {fmt::format(R"(model = timm.create_model("{}_patch16_224", num_classes=0{}))", name, arguments)};
}

}  // namespace

Names loading_code(const Checkpoint& checkpoint, const SafeTensors& trunk, const std::string& file) {
  Problems ignored;
  const Node config = parse_yaml(checkpoint.record.config, std::make_shared<const Source>(), ignored)["trunk"];
  const std::string& name = config["name"].text;
  const auto shape = [&](const char* tensor) { return trunk.tensors.at(tensor).shape; };
  Names lines;
  if (name.starts_with("resnet") && config["width"].text == "64") lines = resnet_code(name, shape("conv1.weight"));
  if (is_vit(name)) lines = vit_code(config, shape("patch_embed.proj.weight"), shape("pos_embed"));
  if (lines.empty()) return lines;
  // A string of JSON is one of Python too.
  const std::string literal = Json(file).dump(-1, ' ', false, Json::error_handler_t::replace);
  lines.push_back(fmt::format("model.load_state_dict(safetensors.torch.load_file({}))", literal));
  lines.insert(lines.begin(),
               is_vit(name) ? "import safetensors.torch, timm" : "import safetensors.torch, torch, torchvision");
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

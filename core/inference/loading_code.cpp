#include "core/inference/loading_code.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/base/json.hpp"

namespace core {

Names building_code(const ExportedTrunk& trunk) {
  const TrunkSpec* spec = find_spec(trunks(), trunk.settings.trunk.name);
  if (spec->python == nullptr) return {};
  Layout exported;
  for (const auto& [name, tensor] : trunk.tensors) exported[name] = tensor.shape;
  return spec->python(trunk.keys().written(), exported);
}

Names loading_code(const ExportedTrunk& trunk, const std::string& format, const std::string& file) {
  // A string of JSON is one of Python too.
  const std::string literal = Json(file).dump(-1, ' ', false, Json::error_handler_t::replace);
  if (format == "onnx") return {"import onnxruntime", fmt::format("model = onnxruntime.InferenceSession({})", literal)};
  if (format == "transformers") {
    return {"import transformers", fmt::format("model = transformers.AutoModel.from_pretrained({})", literal),
            fmt::format("processor = transformers.AutoImageProcessor.from_pretrained({})", literal)};
  }
  Names lines = building_code(trunk);
  if (lines.empty()) return lines;
  if (format == "torch") {
    lines.insert(lines.begin(), "import torch");
    lines.push_back(fmt::format("model.load_state_dict(torch.load({}, weights_only=True))", literal));
  } else {
    lines.push_back(fmt::format("model.load_state_dict(safetensors.torch.load_file({}))", literal));
  }
  return lines;
}

std::string expected_inputs(const ExportedTrunk& trunk) {
  std::string images = fmt::format("it takes images of {0}x{1}x{1} with white at 1", trunk.channels, trunk.image_size);
  Names keys;
  for (const char* key : {"pages", "tiff_scale", "bands", "no_data", "alpha", "range", "window", "clip", "asinh"}) {
    if (!trunk.settings.written["data"][key].is_null()) keys.push_back(std::string("data.") + key);
  }
  if (!keys.empty()) images += " after the run's " + listed(keys);
  const std::vector<View>& views = trunk.settings.views;
  const Component* normalize = views.empty() ? nullptr : views.front().normalization();
  if (normalize == nullptr) return images + ", not normalized";
  return fmt::format("{}, normalized with mean {} and std {}", images, normalize->options.numbers("mean"),
                     normalize->options.numbers("std"));
}

}  // namespace core

#include "core/model/trunk_keys.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/base/json.hpp"
#include "core/config/trunks/resnet.hpp"
#include "core/config/trunks/vit.hpp"
#include "core/config/yaml.hpp"
#include "core/http/hub.hpp"
#include "core/model/weights_fit.hpp"

namespace core {
namespace {

template <class Value>
Node scalar_of(const Value& value) {
  return Node::scalar(fmt::format("{}", value));
}

Node list_of(const Json& numbers) {
  Node list = Node::list();
  for (const Json& number : numbers) list.children.push_back(scalar_of(number.get<double>()));
  return list;
}

class Describer {
 public:
  explicit Describer(const Weights& weights) : weights_(weights) {}

  TrunkKeys describe() {
    config_ = json_beside(kModelConfig);
    require_known_model();
    if (has("patch_embed.proj.weight") && has("cls_token")) {
      describe_vit();
    } else if (has("layer1.0.conv1.weight")) {
      describe_resnet();
    } else if (has("layer4.conv.weight")) {
      Node& widths = keys_.trunk.set("widths", Node::list());
      for (int layer = 1; layer <= 4; ++layer)
        widths.children.push_back(scalar_of(extent(fmt::format("layer{}.conv.weight", layer), 0)));
      set("name", "convnet");
    } else {
      refuse("has tensors such as " + listed(keys_of(weights_.tensors), 3));
    }
    for (const auto& [name, tensor] : weights_.tensors) {
      if (is_first_layer(name)) keys_.channels = extent(name, 1);
    }
    if (weights_.config.empty()) {
      read_normalization();
    } else {
      read_their_run();
    }
    return std::move(keys_);
  }

 private:
  [[noreturn]] void refuse(const std::string& found) const {
    throw Refusal(
        Problem{fmt::format("{} {}, expected a ViT, DINOv2, DINOv3, a ResNet or a convnet", weights_.subject, found),
                "name other weights; any other model can be trained with the trunk timm or python"});
  }

  bool has(const std::string& name) const { return weights_.tensors.contains(name); }

  int64_t extent(const std::string& name, size_t axis) const {
    if (!has(name) || axis >= weights_.tensors.at(name).shape.size()) refuse("lacks a proper " + name);
    return weights_.tensors.at(name).shape[axis];
  }

  int64_t count_of(const std::string& before, const std::string& after) const {
    int64_t count = 0;
    while (has(fmt::format("{}{}{}", before, count, after))) ++count;
    return count;
  }

  void set(const std::string& key, const auto& value) { keys_.trunk.set(key, scalar_of(value)); }

  Json json_beside(const char* name) const {
    if (weights_.folder.empty() || !fs::exists(weights_.folder / name)) return Json::object();
    return parse_json(read_file(weights_.folder / name, size_t{16} << 20));
  }

  // Some models have the very tensors of one that is known, and compute something else with them.
  void require_known_model() const {
    const std::string type = config_.value("model_type", "timm_wrapper");
    const std::string timm = config_.value("architecture", "");
    const std::set<std::string> types = {"vit",        "vit_mae", "vit_msn",     "dinov2", "dinov2_with_registers",
                                         "dinov3_vit", "resnet",  "timm_wrapper"};
    if (!types.contains(type)) refuse("is of the model_type " + in_quotes(type));
    // Those with "rope" in their names rotate otherwise than DINOv3.
    const bool is_vit =
        (timm.starts_with("vit_") || timm.starts_with("deit")) && timm.find("rope") == std::string::npos;
    if (!timm.empty() && find_spec(trunks(), timm) == nullptr && !is_vit) refuse("is timm's " + in_quotes(timm));
    const std::string usual = type == "resnet" ? "relu" : config_.value("use_gated_mlp", false) ? "silu" : "gelu";
    if (config_.value("hidden_act", usual) != usual) refuse("has the hidden_act " + config_["hidden_act"].dump());
    for (const char* key : {"downsample_in_first_stage", "downsample_in_bottleneck"}) {
      if (config_.value(key, false)) refuse(fmt::format("has {}", key));
    }
    if (config_.value("rope_theta", kRopeBase) != kRopeBase) refuse("has another rope_theta than 100");
  }

  void describe_vit() {
    constexpr int64_t kUsualHeadSize = 64;
    constexpr int64_t kWidthOfLargestDinov3 = 4096;
    const int64_t width = extent("cls_token", 2);
    const TrunkSpec* size = find_spec(trunks(), "vit_tiny");
    const auto usual = [&](const TrunkSpec& spec, const char* key) {
      return std::stoll(std::ranges::find(spec.keys, key, &Key::name)->fallback);
    };
    for (const TrunkSpec& spec : trunks()) size = spec.is_vit() && usual(spec, "width") <= width ? &spec : size;
    const bool is_gated = extent("blocks.0.mlp.fc1.weight", 0) == 2 * extent("blocks.0.mlp.fc2.weight", 1);
    const bool has_rope = !has("pos_embed");
    // DINOv3 keeps the usual head size where ViT-huge does not, and doubles it in its largest model.
    const int64_t head_size = has_rope && width == kWidthOfLargestDinov3 ? 2 * kUsualHeadSize : kUsualHeadSize;
    const int64_t heads =
        usual(*size, "width") == width && !has_rope ? usual(*size, "heads") : std::max<int64_t>(width / head_size, 1);
    set("name", size->name);
    set("patch_size", extent("patch_embed.proj.weight", 2));
    set("width", width);
    set("depth", count_of("blocks.", ".norm1.weight"));
    set("heads", config_.value("num_attention_heads", heads));
    set("mlp", is_gated ? "swiglu" : "gelu");
    set("mlp_width", extent("blocks.0.mlp.fc2.weight", 1));
    set("layer_scale", has("blocks.0.ls1.gamma") ? "1e-5" : "0");
    set("registers", has("reg_token") ? extent("reg_token", 1) : 0);
    set("positions", has_rope ? "rope" : "learned");
    set("norm_eps", config_.value("layer_norm_eps", has_rope ? 1e-5 : 1e-6));
    // Without registers, neither transformers nor DINOv2's own code antialiases. timm always does, and has no mask
    // token.
    const bool is_timms = !config_.contains("model_type") || config_.contains("architecture");
    set("antialias", has("reg_token") || (is_timms && !has("mask_token")));
    if (has("mask_token")) set("mask_token", true);
    if (config_.value("global_pool", "") == "avg") set("pool", "mean");
  }

  void describe_resnet() {
    ResNetDesign found{{}, has("layer1.0.conv3.weight") ? 4 : 1};
    for (size_t stage = 0; stage < found.blocks.size(); ++stage)
      found.blocks.at(stage) = count_of(fmt::format("layer{}.", stage + 1), ".conv1.weight");
    const auto spec = std::ranges::find_if(
        trunks(), [&](const TrunkSpec& each) { return each.family == "resnet" && resnet_design(each.name) == found; });
    if (spec == trunks().end()) refuse("is a ResNet of an unusual depth");
    set("name", spec->name);
    set("small_stem", extent("conv1.weight", 2) == 3);
    set("width", extent("conv1.weight", 0));
  }

  void read_normalization() {
    const Json processor = json_beside(kPreprocessorConfig);
    const Json timm = config_.value("pretrained_cfg", Json::object());
    Json mean = processor.value("image_mean", timm.value("mean", Json()));
    Json deviation = processor.value("image_std", timm.value("std", Json()));
    if (!processor.value("do_normalize", true)) {
      mean = {0};
      deviation = {1};
    } else if (mean.is_null() && config_.value("model_type", "") == "vit") {
      mean = deviation = Json::array({0.5});
    } else if (mean.is_null() && keys_.channels == 3 && (weights_.is_renamed || has("blocks.0.ls1.gamma"))) {
      // ImageNet's, which DINOv2 and nearly all public models have.
      mean = {0.485, 0.456, 0.406};
      deviation = {0.229, 0.224, 0.225};
    }
    if (mean.is_null() || deviation.is_null()) return;
    keys_.normalize.set("mean", list_of(mean));
    keys_.normalize.set("std", list_of(deviation));
  }

  void read_their_run() {
    Problems ignored;
    const Node run = parse_yaml(weights_.config, std::make_shared<const Source>(), ignored);
    for (const Node& key : design_of(run["trunk"]).children) {
      if (key.text != "auto") keys_.trunk.set(key.key, key);
    }
    keys_.normalize = run["data"]["normalize"];
    // A trunk that goes on training is given other views, and so a teacher alone is held to those that it had.
    const Settings settings = read_settings(run, ignored);
    if (weights_.section == "trunk" || settings.views.empty()) return;
    const Component* normalize = settings.views.front().normalization();
    keys_.normalize.set("mean", normalize != nullptr ? normalize->options["mean"].written : scalar_of(0));
    keys_.normalize.set("std", normalize != nullptr ? normalize->options["std"].written : scalar_of(1));
  }

  const Weights& weights_;
  Json config_;
  TrunkKeys keys_;
};

}  // namespace

TrunkKeys trunk_keys_of(const Weights& weights) {
  try {
    return Describer(weights).describe();
  } catch (const Refusal&) {
    throw;
  } catch (const std::exception& error) {
    throw Refusal(Problem{
        fmt::format("{} has a damaged {} or {}: {}", weights.subject, kModelConfig, kPreprocessorConfig, error.what()),
        "copy or download them again"});
  }
}

Node design_of(const Node& trunk) {
  Node design = Node::map();
  const TrunkSpec* spec = find_spec(trunks(), trunk["name"].text);
  if (spec == nullptr) return design;
  design.set("name", trunk["name"]);
  for (const Key& key : spec->keys) {
    const bool is_of_training = key.name.starts_with("lora_") || key.name == "adapt_channels";
    if (key.is_fixed && !is_of_training && !trunk[key.name].is_null()) design.set(key.name, trunk[key.name]);
  }
  return design;
}

}  // namespace core

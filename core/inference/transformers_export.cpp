#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/base/json.hpp"
#include "core/config/trunks/resnet.hpp"
#include "core/config/trunks/vit.hpp"
#include "core/http/hub.hpp"
#include "core/inference/exported_trunk.hpp"
#include "core/model/weight_names.hpp"

namespace core {
namespace {

[[noreturn]] void refuse_for_transformers(const std::string& what) {
  throw Refusal(
      Problem{"--format is transformers, which has no model for " + what, "use --format onnx, torch or safetensors"});
}

// The trunk's tensors, and those that transformers' model has besides, with values that change nothing.
struct TransformersModel {
  Json config;
  std::map<std::string, TensorView> tensors;
  std::vector<OwnedTensor> added{};

  TensorView fill_in(const std::string& name, const Shape& shape, float value) {
    if (tensors.contains(name)) return tensors[name];
    const TensorView& view = tensors[name] = added.emplace_back(make_tensor(Element::kFloat32, shape)).view;
    std::fill_n(view.floats(), view.count(), value);
    return view;
  }
};

TransformersModel as_resnet(const ExportedTrunk& trunk) {
  if (trunk.keys().flag("small_stem")) refuse_for_transformers("a ResNet with a small stem");
  const auto [blocks, expansion] = resnet_design(trunk.settings.trunk.name);
  const int64_t width = trunk.keys().integer("width");
  const int64_t first = width * expansion;
  return {{{"model_type", "resnet"},
           {"architectures", {"ResNetModel"}},
           {"embedding_size", width},
           {"depths", blocks},
           {"hidden_sizes", {first, 2 * first, 4 * first, 8 * first}},
           {"layer_type", expansion == 1 ? "basic" : "bottleneck"},
           {"hidden_act", "relu"}},
          trunk.tensors};
}

void make_dinov2(TransformersModel& model, const Options& keys) {
  const int64_t width = keys.integer("width");
  const bool is_gated = keys.text("mlp") == "swiglu";
  const bool has_registers = keys.integer("registers") > 0;
  const auto hidden_for = [&](int64_t ratio) { return is_gated ? (ratio * width * 2 / 3 + 7) / 8 * 8 : ratio * width; };
  int64_t ratio = 1;
  while (hidden_for(ratio) < mlp_width(keys)) ++ratio;
  if (hidden_for(ratio) != mlp_width(keys)) refuse_for_transformers("DINOv2 with that trunk.mlp_width");
  model.config.update({{"model_type", has_registers ? "dinov2_with_registers" : "dinov2"},
                       {"architectures", {has_registers ? "Dinov2WithRegistersModel" : "Dinov2Model"}},
                       {"mlp_ratio", ratio},
                       {"use_swiglu_ffn", is_gated}});
  model.fill_in("mask_token", {1, width}, 0);
}

void make_dinov3(TransformersModel& model, const Options& keys) {
  const int64_t width = keys.integer("width");
  const bool is_gated = keys.text("mlp") == "swiglu";
  model.config.update({{"model_type", "dinov3_vit"},
                       {"architectures", {"DINOv3ViTModel"}},
                       {"intermediate_size", mlp_width(keys)},
                       {"use_gated_mlp", is_gated},
                       {"hidden_act", is_gated ? "silu" : "gelu"},
                       {"key_bias", true},
                       {"rope_theta", kRopeBase}});
  model.fill_in("reg_token", {1, 0, width}, 0);
  float* const token = model.fill_in("mask_token", {1, width}, 0).floats();
  model.tensors["mask_token"] = TensorView::row_major(token, Element::kFloat32, {1, 1, width});
}

// Its pooler is made to pass the class token through.
void make_plain_vit(TransformersModel& model, const Options& keys) {
  const int64_t width = keys.integer("width");
  model.config.update({{"model_type", "vit"},
                       {"architectures", {"ViTModel"}},
                       {"intermediate_size", mlp_width(keys)},
                       {"pooler_act", "linear"}});
  model.tensors.erase("mask_token");
  model.fill_in("pooler.dense.bias", {width}, 0);
  float* const identity = model.fill_in("pooler.dense.weight", {width, width}, 0).floats();
  for (int64_t i = 0; i < width; ++i) identity[i * (width + 1)] = 1;
}

TransformersModel as_vit(const ExportedTrunk& trunk) {
  const Options& keys = trunk.keys();
  const int64_t width = keys.integer("width");
  TransformersModel model{{{"hidden_size", width},
                           {"num_hidden_layers", keys.integer("depth")},
                           {"num_attention_heads", keys.integer("heads")},
                           {"patch_size", patch_size(keys, trunk.image_size)},
                           {"image_size", trunk.image_size},
                           {"layer_norm_eps", keys.number("norm_eps")},
                           {"hidden_act", "gelu"}},
                          trunk.tensors};
  if (keys.integer("registers") > 0) model.config["num_register_tokens"] = keys.integer("registers");
  if (keys.text("positions") == "rope") {
    make_dinov3(model, keys);
  } else if (keys.number("layer_scale") > 0 || keys.integer("registers") > 0 || keys.text("mlp") == "swiglu") {
    make_dinov2(model, keys);
  } else {
    make_plain_vit(model, keys);
    return model;
  }
  for (int64_t i = 0; i < 2 * keys.integer("depth"); ++i)
    model.fill_in(fmt::format("blocks.{}.ls{}.gamma", i / 2, 1 + (i % 2)), {width}, 1);
  return model;
}

Json preprocessing_of(const ExportedTrunk& trunk) {
  constexpr int kBilinear = 2;  // as Pillow numbers its filters
  constexpr int kBicubic = 3;
  // The processor cannot stretch, so the user hands it values with white at 1.
  const Node& data = trunk.settings.written["data"];
  const bool is_stretched = std::ranges::any_of(std::array{"range", "window", "clip", "asinh"},
                                                [&](const char* key) { return !data[key].is_null(); });
  return {{"image_processor_type", "BitImageProcessor"},
          {"do_convert_rgb", trunk.channels == 3 && !is_stretched},
          {"do_resize", true},
          {"size",
           {{"shortest_edge",
             std::llround(static_cast<double>(trunk.image_size) / trunk.settings.data.number("eval_crop"))}}},
          {"resample", trunk.is_bicubic ? kBicubic : kBilinear},
          {"do_center_crop", true},
          {"crop_size", {{"height", trunk.image_size}, {"width", trunk.image_size}}},
          {"do_rescale", !is_stretched},
          {"rescale_factor", 1.0 / 255},
          {"do_normalize", true},
          {"image_mean", trunk.mean},
          {"image_std", trunk.deviation}};
}

}  // namespace

std::map<std::string, Writer> transformers_files(const ExportedTrunk& trunk) {
  if (trunk.family() != "vit" && trunk.family() != "resnet") refuse_for_transformers(trunk.settings.trunk.name);
  const bool is_vit = trunk.family() == "vit";
  const auto model = std::make_shared<TransformersModel>(is_vit ? as_vit(trunk) : as_resnet(trunk));
  model->config["num_channels"] = trunk.channels;
  // transformers passes over this. It is timm's key, which `trunk.weights` reads.
  if (is_vit && trunk.keys().text("pool") == "mean") model->config["global_pool"] = "avg";
  model->tensors = with_names_of_transformers(model->tensors, model->config["model_type"],
                                              is_vit && trunk.keys().text("mlp") == "swiglu");
  const auto as_text = [](const Json& json) { return [text = to_text(json)](const Sink& sink) { sink(text); }; };
  return {{kModelConfig, as_text(model->config)},
          {kPreprocessorConfig, as_text(preprocessing_of(trunk))},
          {"model.safetensors", [model](const Sink& sink) { stream_safetensors({model->tensors}, {}, sink); }}};
}

}  // namespace core

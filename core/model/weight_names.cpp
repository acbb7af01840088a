#include "core/model/weight_names.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>

namespace core {
namespace {

// Both are the start of a name. `#` stands for the same number in both, `+` for one that is higher by one in ours, and
// `?` for one that ours lacks.
struct Renaming {
  std::string theirs;
  std::string ours;
  int part = 0;  // theirs is one of so many equal runs of ours' first axis
  int parts = 1;
};

using Renamings = std::vector<Renaming>;

Renamings operator+(Renamings first, const Renamings& then) {
  first.insert(first.end(), then.begin(), then.end());
  return first;
}

Renamings in_blocks(const std::string& block, Renamings renamings) {
  for (Renaming& each : renamings) {
    each.theirs.insert(0, block);
    each.ours.insert(0, "blocks.#.");
  }
  return renamings;
}

Renamings transformers_tokens(const std::string& projection) {
  return {{"embeddings.cls_token", "cls_token"},
          {"embeddings.mask_token", "mask_token"},
          {"embeddings.register_tokens", "reg_token"},
          {"embeddings.position_embeddings", "pos_embed"},
          {projection, "patch_embed.proj."}};
}

const Renamings kLayerScales = {{"layer_scale1.lambda1", "ls1.gamma"}, {"layer_scale2.lambda1", "ls2.gamma"}};

Renamings of_transformers_vit(bool is_dinov2, bool is_gated) {
  const Renamings attention = {{"attention.attention.query.", "attn.qkv.", 0, 3},
                               {"attention.attention.key.", "attn.qkv.", 1, 3},
                               {"attention.attention.value.", "attn.qkv.", 2, 3},
                               {"attention.output.dense.", "attn.proj."}};
  const Renamings gated = {{"mlp.weights_in.", "mlp.fc1."}, {"mlp.weights_out.", "mlp.fc2."}};
  const Renamings plain = {{"layernorm_before.", "norm1."},
                           {"layernorm_after.", "norm2."},
                           {"intermediate.dense.", "mlp.fc1."},
                           {"output.dense.", "mlp.fc2."}};
  const Renamings rest = is_dinov2 ? kLayerScales + (is_gated ? gated : Renamings{}) : plain;
  return transformers_tokens("embeddings.patch_embeddings.projection.") + Renamings{{"layernorm.", "norm."}} +
         in_blocks("encoder.layer.#.", attention + rest + Renamings{{"", ""}});
}

Renamings of_transformers_dinov3(bool is_gated, const std::string& block) {
  const Renamings gated = {{"mlp.gate_proj.", "mlp.fc1.", 0, 2}, {"mlp.up_proj.", "mlp.fc1.", 1, 2}};
  return transformers_tokens("embeddings.patch_embeddings.") +
         in_blocks(block, kLayerScales + (is_gated ? gated : Renamings{{"mlp.up_proj.", "mlp.fc1."}}) +
                              Renamings{{"attention.q_proj.", "attn.qkv.", 0, 3},
                                        {"attention.k_proj.", "attn.qkv.", 1, 3},
                                        {"attention.v_proj.", "attn.qkv.", 2, 3},
                                        {"attention.o_proj.", "attn.proj."},
                                        {"mlp.down_proj.", "mlp.fc2."},
                                        {"", ""}});
}

Renamings of_transformers_resnet() {
  return {{"embedder.embedder.convolution.", "conv1."},
          {"embedder.embedder.normalization.", "bn1."},
          {"encoder.stages.+.layers.#.layer.+.convolution.", "layer+.#.conv+."},
          {"encoder.stages.+.layers.#.layer.+.normalization.", "layer+.#.bn+."},
          {"encoder.stages.+.layers.#.shortcut.convolution.", "layer+.#.downsample.0."},
          {"encoder.stages.+.layers.#.shortcut.normalization.", "layer+.#.downsample.1."}};
}

// The repositories of DINOv2 and DINOv3, whose training puts the blocks in chunks, and timm's DINOv3.
Renamings of_dino_repositories() {
  const Renamings block = {{"mlp.w12.", "mlp.fc1."},
                           {"mlp.w1.", "mlp.fc1.", 0, 2},
                           {"mlp.w2.", "mlp.fc1.", 1, 2},
                           {"mlp.w3.", "mlp.fc2."},
                           {"mlp.fc1_g.", "mlp.fc1.", 0, 2},
                           {"mlp.fc1_x.", "mlp.fc1.", 1, 2},
                           {"attn.q_bias", "attn.qkv.bias", 0, 3},
                           {"attn.v_bias", "attn.qkv.bias", 2, 3},
                           {"gamma_1", "ls1.gamma"},
                           {"gamma_2", "ls2.gamma"}};
  return Renamings{{"register_tokens", "reg_token"}, {"storage_tokens", "reg_token"}} + in_blocks("blocks.#.", block) +
         in_blocks("blocks.?.#.", block + Renamings{{"", ""}});
}

Renamings of_torchvision_vit() {
  return Renamings{{"class_token", "cls_token"},
                   {"encoder.pos_embedding", "pos_embed"},
                   {"conv_proj.", "patch_embed.proj."},
                   {"encoder.ln.", "norm."}} +
         in_blocks("encoder.layers.encoder_layer_#.", {{"ln_1.", "norm1."},
                                                       {"ln_2.", "norm2."},
                                                       {"self_attention.in_proj_", "attn.qkv."},
                                                       {"self_attention.out_proj.", "attn.proj."},
                                                       {"mlp.0.", "mlp.fc1."},
                                                       {"mlp.linear_1.", "mlp.fc1."},
                                                       {"mlp.3.", "mlp.fc2."},
                                                       {"mlp.linear_2.", "mlp.fc2."}});
}

// nn.Sequential(*list(resnet.children())[:-1]), as lightly's examples have it.
Renamings of_sequential_resnet() {
  return {{"0.", "conv1."}, {"1.", "bn1."}, {"4.", "layer1."}, {"5.", "layer2."}, {"6.", "layer3."}, {"7.", "layer4."}};
}

struct Dialect {
  const char* landmark;  // a name that only its trunks have
  Renamings renamings;
};

std::vector<Dialect> dialects_for(const StoredTensors& tensors) {
  const auto has = [&](const char* part) {
    return std::ranges::any_of(tensors, [&](const auto& each) { return each.first.find(part) != std::string::npos; });
  };
  return {{"patch_embed.proj.weight", of_dino_repositories()},
          {"embeddings.patch_embeddings.projection.weight", of_transformers_vit(has(".norm1."), true)},
          {"embeddings.patch_embeddings.weight",
           of_transformers_dinov3(has("gate_proj"), has("model.layer.") ? "model.layer.#." : "layer.#.")},
          {"embedder.embedder.convolution.weight", of_transformers_resnet()},
          {"conv_proj.weight", of_torchvision_vit()},
          {"4.0.conv1.weight", of_sequential_resnet()},
          {"layer1.0.conv1.weight", {}},
          {"layer4.conv.weight", {}}};
}

// Nothing unless `name` starts as `from` does. `shift` is added to each number that a `+` stands for.
std::optional<std::string> renamed(std::string_view name, std::string_view from, std::string_view to, int64_t shift) {
  std::vector<int64_t> numbers;
  for (const char letter : from) {
    if (letter != '#' && letter != '+' && letter != '?') {
      if (!name.starts_with(letter)) return std::nullopt;
      name.remove_prefix(1);
      continue;
    }
    uint16_t number = 0;
    const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), number);
    if (error != std::errc()) return std::nullopt;
    name.remove_prefix(end - name.data());
    if (letter != '?') numbers.push_back(number + (letter == '+' ? shift : 0));
  }
  std::string result;
  auto next = numbers.begin();
  for (const char letter : to) result += letter == '#' || letter == '+' ? std::to_string(*next++) : std::string{letter};
  return result.append(name);
}

StoredTensor zeros_like(const StoredTensor& tensor, Shape shape) { return {tensor.type, std::move(shape), {}}; }

// A part that never comes stays zeros.
void put_part(StoredTensor& whole, const StoredTensor& tensor, const Renaming& renaming) {
  if (renaming.parts == 1 || tensor.shape.empty()) {
    whole = tensor;
    return;
  }
  if (std::ssize(whole.parts) != renaming.parts) {
    whole = zeros_like(tensor, tensor.shape);
    whole.shape.front() *= renaming.parts;
    whole.parts.assign(renaming.parts, zeros_like(tensor, tensor.shape));
  }
  StoredTensor& part = whole.parts[renaming.part];
  if (part.shape != tensor.shape || part.type != tensor.type) whole.type = "a mixture";
  part = tensor;
}

StoredTensor joined_as(Shape shape, std::vector<StoredTensor> parts) {
  StoredTensor whole = zeros_like(parts.front(), std::move(shape));
  whole.parts = std::move(parts);
  return whole;
}

// DINOv3's repository keeps a bias for the keys, and a mask that hides it.
void hide_key_bias(StoredTensor& bias) {
  if (bias.shape.size() != 1 || bias.shape[0] % 3 != 0 || (!bias.strides.empty() && bias.strides[0] != 1)) return;
  const size_t third = bias.bytes.size() / 3;
  const Shape shape = {bias.shape[0] / 3};
  bias = joined_as(bias.shape, {{bias.type, shape, bias.bytes.substr(0, third)},
                                zeros_like(bias, shape),
                                {bias.type, shape, bias.bytes.substr(2 * third)}});
}

bool complete_vit(StoredTensors& tensors) {
  const size_t dropped = std::erase_if(tensors, [](const auto& each) {
    const auto& [name, tensor] = each;
    return name.starts_with("rope_embed.") || name.starts_with("local_cls_norm.") ||
           (name == "reg_token" && tensor.count() == 0);
  });
  bool has_changed = dropped > 0;
  for (int64_t block = 0;; ++block) {
    const std::string qkv = "blocks." + std::to_string(block) + ".attn.qkv.";
    const auto weight = tensors.find(qkv + "weight");
    if (weight == tensors.end() || weight->second.shape.empty()) break;
    const bool is_new = tensors.try_emplace(qkv + "bias", zeros_like(weight->second, {weight->second.shape[0]})).second;
    if (tensors.erase(qkv + "bias_mask") > 0) hide_key_bias(tensors[qkv + "bias"]);
    has_changed |= is_new;
  }
  const int64_t width = tensors.contains("cls_token") ? tensors["cls_token"].count() : 0;
  if (const auto token = tensors.find("mask_token"); token != tensors.end()) {
    // MAE's is its decoder's.
    if (token->second.count() != width) {
      tensors.erase(token);
    } else if (token->second.shape.size() != 2) {
      token->second = joined_as({1, width}, {token->second});
    }
  }
  // timm may have added the class token's position to the token itself.
  if (const auto table = tensors.find("pos_embed"); table != tensors.end() && table->second.shape.size() == 3) {
    const Shape shape = table->second.shape;
    if (const auto side = std::llround(std::sqrt(shape[1])); side * side == shape[1]) {
      table->second = joined_as({shape[0], shape[1] + 1, shape[2]},
                                {zeros_like(table->second, {shape[0] * shape[2]}), table->second});
    }
  }
  return has_changed;
}

}  // namespace

Names trunk_prefixes(const StoredTensors& tensors) {
  std::set<std::string> prefixes;
  for (const Dialect& dialect : dialects_for(tensors)) {
    const std::string_view landmark = dialect.landmark;
    for (const auto& [name, tensor] : tensors) {
      if (!name.ends_with(landmark)) continue;
      const std::string prefix = name.substr(0, name.size() - landmark.size());
      if (prefix.empty() || prefix.ends_with('.')) prefixes.insert(prefix);
    }
  }
  return {prefixes.begin(), prefixes.end()};
}

bool take_own_names(StoredTensors& tensors) {
  const std::vector<Dialect> dialects = dialects_for(tensors);
  const auto dialect =
      std::ranges::find_if(dialects, [&](const Dialect& each) { return tensors.contains(each.landmark); });
  if (dialect == dialects.end()) return false;
  bool has_changed = false;
  std::map<std::string, int> parts_to_come;
  for (const auto& [name, tensor] : std::exchange(tensors, {})) {
    std::optional<std::string> own;
    const auto renaming = std::ranges::find_if(dialect->renamings, [&, &theirs = name](const Renaming& each) {
      return (own = renamed(theirs, each.theirs, each.ours, 1)).has_value();
    });
    put_part(tensors[own.value_or(name)], tensor, own ? *renaming : Renaming{});
    if (own) --parts_to_come.try_emplace(*own, renaming->parts).first->second;
    has_changed |= own.has_value();
  }
  // What lacks a part counts as missing. Only a bias for the keys may be left out, as DINOv3 does.
  for (const auto& [name, count] : parts_to_come) {
    if (count > (name.ends_with("qkv.bias") ? 1 : 0)) tensors.erase(name);
  }
  return (tensors.contains("patch_embed.proj.weight") && complete_vit(tensors)) || has_changed;
}

std::map<std::string, TensorView> with_names_of_transformers(const std::map<std::string, TensorView>& tensors,
                                                             const std::string& model_type, bool is_gated) {
  Renamings renamings = of_transformers_vit(model_type != "vit", is_gated);
  if (model_type == "dinov3_vit") renamings = of_transformers_dinov3(is_gated, "layer.#.");
  if (model_type == "resnet") renamings = of_transformers_resnet();
  std::map<std::string, TensorView> theirs;
  for (const auto& [name, tensor] : tensors) {
    bool is_placed = false;
    for (const Renaming& each : renamings) {
      const std::optional<std::string> other = renamed(name, each.ours, each.theirs, -1);
      if (!other || (is_placed && each.parts == 1)) continue;
      TensorView& part = theirs[*other] = tensor;
      if (each.parts > 1) {
        part.shape.front() /= each.parts;
        part.data = tensor.floats() + (each.part * part.count());
      }
      is_placed = true;
    }
    if (!is_placed) theirs[name] = tensor;
  }
  return theirs;
}

}  // namespace core

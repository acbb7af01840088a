#include "core/config/trunks/vit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/config/trunks/shared.hpp"

namespace core {
namespace {

void check_patches(const Component& vit, const TrunkUse& use) {
  const Options& trunk = vit.options;
  const int64_t patch = patch_size(trunk, use.image_size);
  const std::string subject = fmt::format("{}{}.patch_size is {}{}", trunk["patch_size"].origin.prefix(), vit.section,
                                          patch, trunk.integer_if_given("patch_size") ? "" : " (auto)");
  if (use.image_size % patch != 0) {
    throw Refusal(
        Problem{fmt::format("{}, expected it to divide {}, {}", subject, use.size_key, use.image_size),
                fmt::format("set {} to {}{}", use.size_key, std::max<int64_t>(use.image_size / patch, 1) * patch,
                            trunk.has("weights") ? "" : ", or change the patches' size")});
  }
  const int64_t least = patch * std::max<int64_t>(find_spec(methods(), use.method)->least_patches, 1);
  for (const int64_t size : use.view_sizes) {
    if (size >= least) continue;
    throw Refusal(Problem{fmt::format("{}, so {} needs views of at least {} pixels a side, and one has {}", subject,
                                      use.method, least, size),
                          "use smaller patches, or larger views"});
  }
}

void check_vit_keys(const Component& vit, Problems& problems) {
  check_heads(vit, "", problems);
  const Options& options = vit.options;
  const int64_t size = options.integer("width") / options.integer("heads");
  if (options.text("positions") != "rope" || size % 4 == 0) return;
  problems.push_back(
      {fmt::format("{}{}.positions is rope, which needs a multiple of 4 channels in each head, and there are {}",
                   options["positions"].origin.prefix(), vit.section, size),
       fmt::format("set {}.width to {}", vit.section, (size / 4 + 1) * 4 * options.integer("heads"))});
}

Layout vit_layout(const Component& trunk, int64_t channels, int64_t image_size) {
  const Options& options = trunk.options;
  const int64_t width = options.integer("width");
  const int64_t patch = patch_size(options, image_size);
  const int64_t side = image_size / patch;
  const int64_t hidden = mlp_width(options);
  Layout layout = {{"cls_token", {1, 1, width}}};
  if (options.text("positions") == "learned") layout["pos_embed"] = {1, 1 + (side * side), width};
  if (options.integer("registers") > 0) layout["reg_token"] = {1, options.integer("registers"), width};
  if (options.flag("mask_token")) layout["mask_token"] = {1, width};
  add_weight_and_bias(layout, "patch_embed.proj", {width, channels, patch, patch});
  for (int64_t block = 0; block < options.integer("depth"); ++block) {
    const std::string stem = fmt::format("blocks.{}.", block);
    add_weight_and_bias(layout, stem + "norm1", {width});
    add_weight_and_bias(layout, stem + "attn.qkv", {3 * width, width});
    add_weight_and_bias(layout, stem + "attn.proj", {width, width});
    add_weight_and_bias(layout, stem + "norm2", {width});
    add_weight_and_bias(layout, stem + "mlp.fc1", {options.text("mlp") == "swiglu" ? 2 * hidden : hidden, width});
    add_weight_and_bias(layout, stem + "mlp.fc2", {width, hidden});
    if (options.number("layer_scale") > 0) layout[stem + "ls1.gamma"] = layout[stem + "ls2.gamma"] = {width};
    if (block >= lora_blocks(options)) continue;
    layout[stem + "attn.qkv.lora_A"] = {2 * options.integer("lora_rank"), width};
    layout[stem + "attn.qkv.lora_B"] = {2 * width, options.integer("lora_rank")};
  }
  add_weight_and_bias(layout, "norm", {width});
  return layout;
}

bool is_held_by_lora(const Options& vit, const std::string& parameter) {
  constexpr std::string_view kBlocks = "blocks.";
  const auto has = [&](const char* part) { return parameter.find(part) != std::string::npos; };
  if (vit.integer("lora_rank") == 0 || has("lora_") || has("norm") || has("mask_token")) return false;
  return !parameter.starts_with(kBlocks) || std::stoll(parameter.substr(kBlocks.size())) < lora_blocks(vit);
}

// Only what differs from timm's model of that name is spelt out.
Names vit_in_timm(const Node& config, const Layout& exported) {
  const std::string& name = config["name"].text;
  const auto is_usual = [&](const char* key, const char* usual) {
    return config[key].is_null() || config[key].text == usual;
  };
  const bool is_plain = is_usual("mlp", "gelu") && is_usual("layer_scale", "0") && is_usual("registers", "0") &&
                        is_usual("mask_token", "false") && is_usual("positions", "learned") &&
                        is_usual("norm_eps", "1e-06");
  if (!is_plain || name == "vit_huge" || name == "vit_giant") return {};
  const Shape& hidden = exported.at("blocks.0.mlp.fc1.weight");
  if (hidden[0] != kMlpRatio * hidden[1]) return {};
  const Shape& projection = exported.at("patch_embed.proj.weight");
  const Shape& positions = exported.at("pos_embed");
  const std::vector<Key>& keys = find_spec(trunks(), name)->keys;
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
  return {"import safetensors.torch, timm",
          fmt::format(R"(model = timm.create_model("{}_patch16_224", num_classes=0{}))", name, arguments)};
}

TrunkSpec vit_spec(std::string name, std::string token_width, std::string depth, std::string heads) {
  TrunkSpec spec;
  spec.name = std::move(name);
  spec.about =
      "Vision transformers with timm's names, without the classifier. With the keys below they are also DINOv2 and "
      "DINOv3.";
  spec.keys = {
      fixed(count("patch_size", "auto", 1, 256, {"auto"}),
            "The side of a patch in pixels. It must divide `data.image_size`."),
      fixed(width("width", std::move(token_width)), "The embedding size, which is also the number of features."),
      fixed(count("depth", std::move(depth), 1, 256), "The number of transformer blocks."),
      fixed(count("heads", std::move(heads), 1, 256), "The number of attention heads."),
      with_help(number("drop_path", "0", 0, 0.99),
                "The stochastic depth of the last block. It rises linearly from 0 at the first."),
      fixed(choice("pool", {"token", "mean"}),
            "Whether the features are the class token or the mean of the patch tokens."),
      fixed(choice("mlp", {"gelu", "swiglu"}), "The kind of each block's MLP."),
      fixed(count("mlp_width", "auto", 1, 65536, {"auto"}),
            "Its hidden size. `auto` is 4 times the width, or 8/3 times for SwiGLU."),
      fixed(number("layer_scale", "0", 0, 10), "The first value of LayerScale, or 0 for none."),
      fixed(count("registers", "0", 0, 64), "The number of register tokens."),
      fixed(flag("mask_token", false), "Whether it has a mask token. A method that needs one turns this on."),
      fixed(choice("positions", {"learned", "rope"}), "A learned table of positions, or DINOv3's rotary ones."),
      fixed(flag("antialias", true), "Whether the table is antialiased when it is resized for another size of image."),
      fixed(number("norm_eps", "1e-6", 1e-30, 1), "The epsilon of its LayerNorms."),
      fixed(count("lora_rank", "0", 0, 1024), "The rank of LoRA on the queries and values, or 0 for none."),
      fixed(count("lora_full_blocks", "0", 0, 256), "With LoRA, how many of the last blocks are trained in full."),
      checkpointing_key()};
  spec.patch_size = patch_size;
  spec.check_keys = check_vit_keys;
  spec.is_frozen = is_held_by_lora;
  spec.check_inputs = check_patches;
  spec.layout = vit_layout;
  spec.python = vit_in_timm;
  return spec;
}

}  // namespace

int64_t mlp_width(const Options& vit) {
  const int64_t plain = kMlpRatio * vit.integer("width");
  return vit.integer_if_given("mlp_width").value_or(vit.text("mlp") == "swiglu" ? (plain * 2 / 3 + 7) / 8 * 8 : plain);
}

int64_t lora_blocks(const Options& vit) {
  return vit.integer("lora_rank") > 0 ? vit.integer("depth") - vit.integer("lora_full_blocks") : 0;
}

int64_t patch_size(const Options& vit, int64_t image_size) {
  if (const std::optional<int64_t> given = vit.integer_if_given("patch_size")) return *given;
  const int64_t most = std::clamp<int64_t>(image_size / 6, 1, 16);
  for (int64_t patch = most; 2 * patch > most; --patch) {
    if (image_size % patch == 0) return patch;
  }
  return most;
}

std::vector<TrunkSpec> vit_specs() {
  return {vit_spec("vit_tiny", "192", "12", "3"),   vit_spec("vit_small", "384", "12", "6"),
          vit_spec("vit_base", "768", "12", "12"),  vit_spec("vit_large", "1024", "24", "16"),
          vit_spec("vit_huge", "1280", "32", "16"), vit_spec("vit_giant", "1536", "40", "24")};
}

}  // namespace core

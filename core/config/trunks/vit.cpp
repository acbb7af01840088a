#include "core/config/trunks/vit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/config/trunks/shared.hpp"

namespace core {
namespace {

void check_patches(const Settings& settings, int64_t image_size) {
  const Options& trunk = settings.trunk.options;
  const int64_t patch = patch_size(trunk, image_size);
  const std::string subject = fmt::format("{}trunk.patch_size is {}{}", trunk["patch_size"].origin.prefix(), patch,
                                          trunk.integer_if_given("patch_size") ? "" : " (auto)");
  if (image_size % patch != 0) {
    throw Refusal(Problem{
        fmt::format("{}, expected it to divide data.image_size, {}", subject, image_size),
        fmt::format("change one of them, as in image_size: {}", std::max<int64_t>(image_size / patch, 1) * patch)});
  }
  const int64_t least = patch * std::max<int64_t>(find_spec(methods(), settings.method.name)->least_patches, 1);
  for (const View& view : settings.views) {
    if (view.size(image_size) >= least) continue;
    throw Refusal(Problem{fmt::format("{}, so {} needs views of at least {} pixels a side, and one has {}", subject,
                                      settings.method.name, least, view.size(image_size)),
                          "use smaller patches, or larger views"});
  }
}

Layout vit_layout(const Component& trunk, int64_t channels, int64_t image_size) {
  const int64_t width = trunk.options.integer("width");
  const int64_t patch = patch_size(trunk.options, image_size);
  const int64_t side = image_size / patch;
  Layout layout = {{"cls_token", {1, 1, width}}, {"pos_embed", {1, 1 + (side * side), width}}};
  add_weight_and_bias(layout, "patch_embed.proj", {width, channels, patch, patch});
  for (int64_t block = 0; block < trunk.options.integer("depth"); ++block) {
    const std::string stem = fmt::format("blocks.{}.", block);
    add_weight_and_bias(layout, stem + "norm1", {width});
    add_weight_and_bias(layout, stem + "attn.qkv", {3 * width, width});
    add_weight_and_bias(layout, stem + "attn.proj", {width, width});
    add_weight_and_bias(layout, stem + "norm2", {width});
    add_weight_and_bias(layout, stem + "mlp.fc1", {kMlpRatio * width, width});
    add_weight_and_bias(layout, stem + "mlp.fc2", {width, kMlpRatio * width});
  }
  add_weight_and_bias(layout, "norm", {width});
  return layout;
}

// Only what differs from timm's model of that name is spelt out.
Names vit_in_timm(const Node& config, const Layout& exported) {
  const Shape& projection = exported.at("patch_embed.proj.weight");
  const Shape& positions = exported.at("pos_embed");
  const std::string& name = config["name"].text;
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

TrunkSpec vit_spec(std::string name, std::string token_width, std::string heads) {
  TrunkSpec spec;
  spec.name = std::move(name);
  spec.about = "timm's vision transformers, without the classifier.";
  spec.keys = {
      fixed(count("patch_size", "auto", 1, 256, {"auto"}),
            "The side of a patch in pixels. It must divide `data.image_size`."),
      fixed(width("width", std::move(token_width)), "The embedding size, which is also the number of features."),
      fixed(count("depth", "12", 1, 256), "The number of transformer blocks."),
      fixed(count("heads", std::move(heads), 1, 256), "The number of attention heads."),
      with_help(number("drop_path", "0", 0, 0.99),
                "The stochastic depth of the last block. It rises linearly from 0 at the first."),
      fixed(choice("pool", {"token", "mean"}),
            "Whether the features are the class token or the mean of the patch tokens."),
      checkpointing_key()};
  spec.patch_size = patch_size;
  spec.check_keys = [](const Component& vit, Problems& problems) { check_heads(vit, "trunk", "", problems); };
  spec.check_inputs = check_patches;
  spec.layout = vit_layout;
  spec.python = vit_in_timm;
  return spec;
}

}  // namespace

int64_t patch_size(const Options& vit, int64_t image_size) {
  if (const std::optional<int64_t> given = vit.integer_if_given("patch_size")) return *given;
  const int64_t most = std::clamp<int64_t>(image_size / 6, 1, 16);
  for (int64_t patch = most; 2 * patch > most; --patch) {
    if (image_size % patch == 0) return patch;
  }
  return most;
}

std::vector<TrunkSpec> vit_specs() {
  return {vit_spec("vit_tiny", "192", "3"), vit_spec("vit_small", "384", "6"), vit_spec("vit_base", "768", "12")};
}

}  // namespace core

#include "core/config/components.hpp"
#include "core/config/key_kinds.hpp"

namespace core {
namespace {

Description trunk(std::string name, std::vector<Key> keys) {
  keys.insert(keys.end(), {{.name = "weights", .type = Type::kPath, .fallback = "", .optional = true},
                           {.name = "weights_prefix", .type = Type::kText, .fallback = "", .optional = true}});
  return {std::move(name), std::move(keys)};
}

Key flag(std::string name) { return {std::move(name), Type::kBool, "false"}; }

Description resnet(std::string name) {
  return trunk(std::move(name),
               {flag("small_stem"), count("width", "64", 1, 512), flag("zero_init_residual"), flag("checkpointing")});
}

Description vit(std::string name, std::string token_width, std::string heads) {
  return trunk(std::move(name),
               {count("patch_size", "auto", 1, 256, {"auto"}), width("width", std::move(token_width)),
                count("depth", "12", 1, 256), count("heads", std::move(heads), 1, 256),
                number("drop_path", "0", 0, 0.99), choice("pool", {"token", "mean"}), flag("checkpointing")});
}

}  // namespace

const std::vector<Description>& trunks() {
  static const std::vector<Description> all = {
      trunk("convnet", {{.name = "widths",
                         .type = Type::kInt,
                         .fallback = "32, 64, 128, 256",
                         .min = 1,
                         .max = 4096,
                         .is_list = true,
                         .length = 4},
                        flag("checkpointing")}),
      resnet("resnet18"),
      resnet("resnet34"),
      resnet("resnet50"),
      vit("vit_tiny", "192", "3"),
      vit("vit_small", "384", "6"),
      vit("vit_base", "768", "12"),
      trunk("torchscript", {{.name = "file", .type = Type::kPath, .fallback = "", .required = true}}),
  };
  return all;
}

}  // namespace core

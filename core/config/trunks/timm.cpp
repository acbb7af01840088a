#include "core/config/python_parts.hpp"
#include "core/config/trunks/shared.hpp"

namespace core {

std::vector<TrunkSpec> timm_specs() {
  TrunkSpec spec;
  spec.name = "timm";
  spec.about = "[Any model of timm](../guides/python-models.md#a-model-of-timm), which Python runs.";
  spec.keys = {fixed({.name = "model", .type = Type::kText, .fallback = "", .required = true},
                     "Its name, such as `convnext_tiny`."),
               with_help(flag("pretrained", false), "Whether timm loads its weights from the hub."),
               args_key("`timm.create_model`"), channels_last_key()};
  spec.fits_graphs = false;
  return {spec};
}

}  // namespace core

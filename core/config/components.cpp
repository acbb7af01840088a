#include "core/config/components.hpp"

#include <fmt/format.h>

#include "core/config/key_kinds.hpp"

namespace core {

#define METHOD(name) MethodSpec name##_spec();
#define TRUNK(family) std::vector<TrunkSpec> family##_specs();
#define OPTIMIZER(name) OptimizerSpec name##_spec();
#include "core/config/components.inc"

namespace {

// The list gives each spec its name, and every trunk and optimizer the keys that the host itself reads.
struct Catalog {
  Catalog() {
#define METHOD(listed) methods.emplace_back(listed##_spec()).name = #listed;
#define TRUNK(listed) add_trunks(#listed, listed##_specs());
#define OPTIMIZER(listed) add_optimizer(#listed, listed##_spec());
#include "core/config/components.inc"
  }

  void add_trunks(const char* family, std::vector<TrunkSpec> specs) {
    for (TrunkSpec& spec : specs) {
      spec.family = family;
      spec.keys.push_back(with_help({.name = "weights", .type = Type::kPath, .fallback = "", .optional = true},
                                    "Weights to start from: `hf:ORG/NAME`, a file, a model's folder, or a run."));
      spec.keys.push_back(with_help(
          {.name = "weights_prefix", .type = Type::kText, .fallback = "", .optional = true},
          "A prefix to strip from the names in `weights`, such as `backbone.`. Tensors without it are ignored."));
      spec.keys.push_back(
          with_help({.name = "weights_digest", .type = Type::kText, .fallback = "", .optional = true},
                    "The `sha256:` that `weights` must have. A run records that of a model of the hub."));
      spec.keys.push_back(with_help(flag("adapt_channels", false),
                                    "Whether the first layer of `weights` is adapted to another number of channels."));
      trunks.push_back(std::move(spec));
    }
  }

  void add_optimizer(const char* name, OptimizerSpec spec) {
    spec.name = name;
    spec.keys.push_back(with_help(flag("decay_biases_and_norms", false),
                                  "Whether weight decay also applies to biases and to the weights of norm layers."));
    spec.keys.push_back(with_help(number("layer_decay", "1", 0, 1),
                                  "Each block or stage of the trunk has this share of the next one's rate."));
    optimizers.push_back(std::move(spec));
  }

  std::vector<MethodSpec> methods;
  std::vector<TrunkSpec> trunks;
  std::vector<OptimizerSpec> optimizers;
};

const Catalog& catalog() {
  static const Catalog all;
  return all;
}

}  // namespace

const std::vector<MethodSpec>& methods() { return catalog().methods; }
const std::vector<TrunkSpec>& trunks() { return catalog().trunks; }
const std::vector<OptimizerSpec>& optimizers() { return catalog().optimizers; }

Names ComponentSpec::knobs() const {
  Names names;
  for (const Key& key : keys) {
    if (key.is_knob) names.push_back(key.name);
  }
  return names;
}

const std::vector<Key>& module_attributes() {
  static const std::vector<Key> all = {
      {.name = "lr_scale", .type = Type::kFloat, .fallback = "", .min = 0, .max = 1e6, .optional = true},
      {.name = "weight_decay", .type = Type::kFloat, .fallback = "", .min = 0, .max = kLargestFloat, .optional = true},
      {.name = "constant_lr", .type = Type::kBool, .fallback = "", .optional = true},
      {.name = "frozen", .type = Type::kBool, .fallback = "", .optional = true},
      {.name = "eval_mode", .type = Type::kBool, .fallback = "", .optional = true},
      {.name = "shard", .type = Type::kBool, .fallback = "", .optional = true},
  };
  return all;
}

void check_heads(const Component& component, const std::string& stem, Problems& problems) {
  const Setting& heads = component.options[stem + "heads"];
  const int64_t width = component.options.integer(stem + "width");
  const int64_t count = component.options.integer(heads.name);
  if (width % count == 0) return;
  const Origin& origin = heads.origin.source ? heads.origin : component.options[stem + "width"].origin;
  problems.push_back({fmt::format("{0}{1}.{2}heads is {3}, expected it to divide {1}.{2}width, {4}", origin.prefix(),
                                  component.section, stem, count, width),
                      fmt::format("change one of them, as in {}width: {}", stem, (width + count - 1) / count * count)});
}

}  // namespace core

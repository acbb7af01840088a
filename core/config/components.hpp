// The spec of each method, trunk and optimizer: all that is known of it without LibTorch. `check`, the engine, shell
// completion and the manual's tables read it from here. CONTRIBUTING.md says how to add one.
#pragma once

#include <functional>

#include "core/base/tensor_view.hpp"
#include "core/config/settings.hpp"

namespace core {

struct ComponentSpec {
  std::string name;
  std::vector<Key> keys;  // in the order in which config.yaml has them
  std::string about{};

  Names knobs() const;
};

struct TensorName {
  std::string name;
  std::string help;
};

// Of keys that are each valid alone, and must also fit each other.
using CheckKeys = void (*)(const Component& component, Problems& problems);

struct MethodSpec : ComponentSpec {
  std::string default_views{};  // in YAML
  size_t least_views = 2;
  size_t most_views = 2;
  std::string defaults{};     // in YAML: the `trunk` and `optimizer` that a config gets unless it names others
  int64_t least_patches = 0;  // along a view's side, for a method that needs a ViT

  // Its modules and buffers, beyond `trunk` and `head`. The engine holds the model that it builds to this list.
  std::vector<TensorName> tensors{};

  CheckKeys check_keys = nullptr;
  bool needs_mask_token = false;
  bool needs_labels = false;
  bool has_frozen_teacher = false;  // then `method.teacher` is a trunk
  bool fits_graphs = true;          // its forward pass has fixed shapes, and reads nothing back
  size_t global_views = 0;          // so many of the first views must have one size
};

// What a trunk is to be given.
struct TrunkUse {
  int64_t channels;
  int64_t image_size;
  std::vector<int64_t> view_sizes;
  std::string method;
  std::string size_key = "data.image_size";
};

// The shape of each parameter and buffer, under its name in a state_dict.
using Layout = std::map<std::string, Shape>;

// Each function may be left out.
struct TrunkSpec : ComponentSpec {
  std::string family{};  // its line in the list
  CheckKeys check_keys = nullptr;
  bool fits_graphs = true;  // as a method's

  // What a vision transformer's key `patch_size` means.
  int64_t (*patch_size)(const Options& trunk, int64_t image_size) = nullptr;
  bool is_vit() const { return patch_size != nullptr; }

  // Refuses what can be known to fail once the images' size is known.
  void (*check_inputs)(const Component& trunk, const TrunkUse& use) = nullptr;

  // Whether its own keys hold a parameter still, which `modules` can undo.
  bool (*is_frozen)(const Options& trunk, const std::string& parameter) = nullptr;

  // With it, start-up checks `trunk.weights` without LibTorch.
  Layout (*layout)(const Component& trunk, int64_t channels, int64_t image_size) = nullptr;

  // Lines of Python that build the same trunk as `model`, the imports first. None if no library has it.
  Names (*python)(const Node& config, const Layout& exported) = nullptr;
};

struct OptimizerSpec : ComponentSpec {
  std::vector<TensorName> moments{};  // its state for each parameter, shaped as that is
};

// The first of each is the default.
const std::vector<MethodSpec>& methods();
const std::vector<TrunkSpec>& trunks();
const std::vector<OptimizerSpec>& optimizers();

const std::vector<ComponentSpec>& view_operations();

// What `modules:` can set on any module.
const std::vector<Key>& module_attributes();

// Null if there is none of that name.
template <class Spec>
const Spec* find_spec(const std::vector<Spec>& specs, std::string_view name) {
  for (const Spec& spec : specs) {
    if (spec.name == name) return &spec;
  }
  return nullptr;
}

// A CheckKeys for a transformer, whose key STEMheads must divide STEMwidth.
void check_heads(const Component& component, const std::string& stem, Problems& problems);

}  // namespace core

// Each parameter's learning rate, weight decay and freezing, by the config's `modules` and by hooks. They are kept
// beside the model, by name, so they hold for any kind of module and can shadow nothing in one.
#pragma once

#include <algorithm>
#include <set>

#include "core/hooks/runtime/scalars.hpp"
#include "core/hooks/runtime/tensor_table.hpp"
#include "core/model/engine.hpp"
#include "core/train/module_holds.hpp"

namespace core {

class ParameterGroups {
 public:
  // A pattern reaches the parameters that it matches, and all that lies within the modules that it matches. A later one
  // wins. Refuses one that matches nothing, also in a knob's name. The knobs must outlive this object.
  void configure(const Settings& settings, const Names& modules, const TensorTable& tensors,
                 const std::map<std::string, Knob>& knobs);

  // For host.freeze. The selection must outlive this object.
  void set_frozen(const Selection& selection, bool frozen);
  bool is_frozen(const Selection& selection) const { return frozen_.contains(&selection); }

  bool are_all_frozen_by_config() const { return std::ranges::all_of(parameters_, &Parameter::frozen); }

  // These have an entry per parameter, in the engine's order.
  std::vector<bool> frozen(const ModuleHolds& holds) const;
  std::vector<Rate> rates(const Knob& lr, Knob weight_decay) const;

 private:
  struct Parameter {
    size_t id;
    std::string name;  // such as trunk.layer1.conv.weight
    double lr_scale = 1;
    std::optional<double> weight_decay{};  // in place of the optimizer's
    bool frozen = false;
    bool has_constant_lr = false;
    double layer_factor = 1;
    std::vector<const Knob*> lr_knobs{};  // those of the groups that it is in
    std::vector<const Knob*> decay_knobs{};

    void apply(const Options& attributes);
  };

  // What the trunk's own keys freeze, and optimizer.layer_decay.
  void follow_trunk(const Settings& settings, Problems& problems);

  std::vector<Parameter> parameters_;
  std::set<const Selection*> frozen_;
};

}  // namespace core

#include "core/engine/catalog.hpp"

#include "core/engine/trunks/import.hpp"

namespace core {

Trunk build_trunk(const Component& component, const Scope& scope, const TrunkSpec& spec) {
  static const std::map<std::string, MakeTrunk*> all = {{"convnet", make_convnet}, {"resnet18", make_resnet},
                                                        {"resnet34", make_resnet}, {"resnet50", make_resnet},
                                                        {"vit_tiny", make_vit},    {"vit_small", make_vit},
                                                        {"vit_base", make_vit},    {"torchscript", make_torchscript}};
  MakeTrunk* const make = all.at(component.name);
  Trunk trunk = make(component, scope, spec);
  trunk.spec = spec;
  trunk.id = scope.id;
  trunk.build_again = [=](const Scope& other) { return make(component, other, spec).layers; };
  if (component.options.has("weights")) import_weights(read_weights(component.options), scope);
  return trunk;
}

MakeMethod& method_named(const std::string& name) {
  static const std::map<std::string, MakeMethod*> all = {{"simclr", make_simclr},
                                                         {"moco", make_moco},
                                                         {"byol", make_byol},
                                                         {"simsiam", make_simsiam},
                                                         {"swav", make_swav},
                                                         {"dino", make_dino},
                                                         {"barlow_twins", make_barlow_twins},
                                                         {"vicreg", make_vicreg},
                                                         {"mae", make_mae}};
  return *all.at(name);
}

}  // namespace core

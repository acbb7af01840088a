// The trunks and methods that the engine can build. core/config describes their keys.
#pragma once

#include "core/config/settings.hpp"
#include "core/engine/trunks/trunk.hpp"

namespace core {

class Method;

using MakeTrunk = Trunk(const Component& trunk, const Scope& scope, const TrunkSpec& spec);
using MakeMethod = std::unique_ptr<Method>(const Options& options, const Scope& head, const Trunk& trunk);

MakeTrunk make_convnet, make_resnet, make_vit, make_torchscript;
MakeMethod make_simclr, make_moco, make_byol, make_simsiam, make_swav, make_dino, make_barlow_twins, make_vicreg,
    make_mae;

// Whichever the component names. The trunk starts from `trunk.weights`, if there are any.
MakeTrunk build_trunk;
MakeMethod& method_named(const std::string& name);

}  // namespace core

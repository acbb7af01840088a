#include "core/engine/catalog.hpp"

#include <algorithm>

#include "core/config/components.hpp"
#include "core/engine/trunks/load_weights.hpp"

namespace core {

using MakeMethod = std::unique_ptr<Method>(const Options& options, const Scope& head, const Trunk& trunk,
                                           const Task& task);
using MakeTrunk = Trunk(const Component& trunk, const Scope& scope, const TrunkInput& input);
using MakeUpdateRule = UpdateRule(const Options& options, Collectives& collectives);

#define METHOD(name) MakeMethod make_##name;
#define TRUNK(family) MakeTrunk make_##family;
#define OPTIMIZER(name) MakeUpdateRule make_##name;
#include "core/config/components.inc"

namespace {

struct Factories {
  Factories() {
#define METHOD(name) methods[#name] = make_##name;
#define TRUNK(family) trunks[#family] = make_##family;
#define OPTIMIZER(name) optimizers[#name] = make_##name;
#include "core/config/components.inc"
  }

  std::map<std::string, MakeMethod*> methods;
  std::map<std::string, MakeTrunk*> trunks;
  std::map<std::string, MakeUpdateRule*> optimizers;
};

void check_against_spec(const MethodSpec& spec, const Registry& registry) {
  const Names declared = names_of(spec.tensors, &TensorName::name);
  Names unmatched;
  for (const std::string& name : declared) {
    if (std::ranges::count(registry.modules(), name) +
            std::ranges::count(registry.buffers(), name, &NamedTensor::name) ==
        0)
      unmatched.push_back(name);
  }
  for (const std::string& name : registry.modules()) {
    const bool is_own = name != "trunk" && name != "head" && name.find('.') == std::string::npos;
    if (is_own && std::ranges::count(declared, name) == 0) unmatched.push_back(name);
  }
  if (!unmatched.empty())
    throw std::logic_error("method " + spec.name + " and its spec differ in " + listed(unmatched));
}

}  // namespace

Trunk build_trunk(const Component& trunk, const Scope& scope, const TrunkInput& input, bool reads_weights) {
  MakeTrunk* const make = Factories().trunks.at(find_spec(trunks(), trunk.name)->family);
  Trunk built = make(trunk, scope, input);
  built.input = input;
  built.id = scope.id;
  built.build_again = [=](const Scope& other) { return make(trunk, other, input); };
  if (reads_weights && trunk.options.has("weights")) load_weights(read_weights(trunk), trunk, scope);
  return built;
}

std::unique_ptr<Method> build_method(const Component& method, const Scope& head, const Trunk& trunk, const Task& task) {
  std::unique_ptr<Method> built = Factories().methods.at(method.name)(method.options, head, trunk, task);
  check_against_spec(*find_spec(methods(), method.name), head.registry);
  return built;
}

std::unique_ptr<Optimizer> build_optimizer(const Component& optimizer, const Registry& registry,
                                           Collectives& collectives) {
  return std::make_unique<Optimizer>(registry,
                                     names_of(find_spec(optimizers(), optimizer.name)->moments, &TensorName::name),
                                     Factories().optimizers.at(optimizer.name)(optimizer.options, collectives));
}

}  // namespace core

// The trunks and methods that the engine can build. core/config describes their keys.
#pragma once

#include <stdexcept>

#include "core/config/settings.hpp"
#include "core/engine/module.hpp"

namespace core {

class Method;

using MakeTrunk = Trunk(const Options& options, const Scope& scope, int64_t channels);
using MakeMethod = std::unique_ptr<Method>(const Options& options, const Scope& head, const Trunk& trunk);

MakeTrunk make_convnet;
MakeMethod make_simclr;

template <class Make>
using Catalog = std::map<std::string, Make*>;

inline Catalog<MakeTrunk> trunk_catalog() { return {{"convnet", make_convnet}}; }
inline Catalog<MakeMethod> method_catalog() { return {{"simclr", make_simclr}}; }

template <class Make, class... Arguments>
auto make(const Catalog<Make>& catalog, const Component& component, const Arguments&... arguments) {
  const auto found = catalog.find(component.name);
  if (found == catalog.end()) {
    throw std::logic_error("the engine has no " + in_quotes(component.name) + ", only " + listed(keys_of(catalog)));
  }
  return found->second(component.options, arguments...);
}

}  // namespace core

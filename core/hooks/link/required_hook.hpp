// A hook that a policy requires, and the options that it leaves a run no say in.
#pragma once

#include "core/hooks/link/pack_source.hpp"

namespace core {

// Options by name, among which `wiring` counts as one.
struct FixedOptions {
  bool is_all_but_these = false;
  Names names{};

  bool covers(const std::string& option) const;

  // "all", "all but a, b", or "a, b". Empty for none.
  std::string described() const;
};

struct RequiredHook {
  Node entry;            // like one of a config's `plugins`, and with `use`
  FixedOptions fixed{};  // where the entry does not set them, they keep the hook's own defaults

  // The start of a message: "policy.yaml:3: the policy requires hook 'audit'".
  std::string demand() const;
};

// The mapping that the hook runs with, when the run gives it `asked`. Wherever the run, or the hook's pack, asks for
// something else than the policy allows, that is a problem.
Node impose(const RequiredHook& hook, const HookFile& file, const Node& asked, PackSource& packs, Problems& problems);

}  // namespace core

// It has no layout, since only Python can list a module's tensors.
#include "core/config/python_parts.hpp"
#include "core/config/trunks/shared.hpp"

namespace core {

std::vector<TrunkSpec> python_specs() {
  TrunkSpec spec;
  spec.name = "python";
  spec.about = "[Your own `nn.Module`](../guides/python-models.md#your-own-trunk), which Python runs.";
  spec.keys = {target_key("factory", "`FILE.py:NAME`: a function or a class that gives the module."),
               args_key("the factory"), channels_last_key()};
  spec.fits_graphs = false;
  return {spec};
}

}  // namespace core

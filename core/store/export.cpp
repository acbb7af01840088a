#include "core/store/export.hpp"

#include <fmt/format.h>

namespace core {
namespace {

// `name` is parameters.trunk.REST or buffers.trunk.REST. Gives REST, or nothing for any other.
std::string within_trunk(std::string_view name) {
  for (const std::string_view prefix : {"parameters.trunk.", "buffers.trunk."}) {
    if (name.starts_with(prefix)) return std::string(name.substr(prefix.size()));
  }
  return "";
}

std::string_view after_dot(std::string_view name) { return name.substr(name.find('.') + 1); }

}  // namespace

SafeTensors trunk_of(const Checkpoint& checkpoint, const std::string& instance) {
  SafeTensors trunk;
  std::map<std::string, std::map<std::string, TensorView>> copies;
  for (const auto& [name, tensor] : checkpoint.content.tensors) {
    if (const std::string own = within_trunk(name); !own.empty()) trunk.tensors[own] = tensor;
    if (!name.starts_with("copies.")) continue;
    const std::string_view owned = after_dot(name);  // INSTANCE.OPTION.SOURCE
    const std::string copied = within_trunk(after_dot(after_dot(owned)));
    if (!copied.empty()) copies[std::string(owned.substr(0, owned.find('.')))].emplace(copied, tensor);
  }
  if (!instance.empty() && !copies.contains(instance)) {
    throw Refusal(Problem{fmt::format("--from is {}, expected a hook that keeps copies of the trunk in {}: {}",
                                      in_quotes(instance), shown(checkpoint.folder), listed(keys_of(copies))),
                          "correct the name, or leave out --from", closest_note(instance, keys_of(copies))});
  }
  // What the hook did not copy comes from the model, so that the file is always a whole trunk.
  for (const auto& [name, tensor] : copies[instance]) trunk.tensors[name] = tensor;
  for (const auto& [name, tensor] : trunk.tensors) {
    if (is_finite(tensor)) continue;
    throw Refusal(Problem{fmt::format("{} in {} is not finite", name, shown(checkpoint.folder)),
                          "export an earlier checkpoint, or open model.safetensors there to study this one"});
  }
  return trunk;
}

}  // namespace core

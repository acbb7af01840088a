#include "core/store/export.hpp"

#include <fmt/format.h>

namespace core {
namespace {

// `name` is parameters.MODULE.REST or buffers.MODULE.REST. Gives REST, or nothing for any other.
std::string within(std::string_view module, std::string_view name) {
  for (const std::string_view kind : {"parameters", "buffers"}) {
    const std::string prefix = fmt::format("{}.{}.", kind, module);
    if (name.starts_with(prefix)) return std::string(name.substr(prefix.size()));
  }
  return "";
}

std::string_view after_dot(std::string_view name) { return name.substr(name.find('.') + 1); }

}  // namespace

SafeTensors trunk_of(const Checkpoint& checkpoint, const std::string& from) {
  SafeTensors trunk;
  std::map<std::string, std::map<std::string, TensorView>> copies;
  for (const auto& [name, tensor] : checkpoint.content.tensors) {
    if (const std::string own = within("trunk", name); !own.empty()) trunk.tensors[own] = tensor;
    if (const std::string own = within("teacher.trunk", name); !own.empty()) copies["teacher"][own] = tensor;
    if (!name.starts_with("copies.")) continue;
    const std::string_view owned = after_dot(name);  // INSTANCE.OPTION.SOURCE
    const std::string copied = within("trunk", after_dot(after_dot(owned)));
    if (!copied.empty()) copies[std::string(owned.substr(0, owned.find('.')))].emplace(copied, tensor);
  }
  if (!from.empty() && !copies.contains(from)) {
    throw Refusal(Problem{
        fmt::format("--from is {}, expected a teacher or a hook that keeps copies of the trunk, and {} has {}",
                    in_quotes(from), shown(checkpoint.folder), copies.empty() ? "none" : listed(keys_of(copies))),
        "correct the name, or leave out --from", closest_note(from, keys_of(copies))});
  }
  // What the hook did not copy comes from the model, so that the file is always a whole trunk.
  for (const auto& [name, tensor] : copies[from]) trunk.tensors[name] = tensor;
  for (const auto& [name, tensor] : trunk.tensors) {
    if (is_finite(tensor)) continue;
    throw Refusal(Problem{fmt::format("{} in {} is not finite", name, shown(checkpoint.folder)),
                          "name an earlier checkpoint, or open model.safetensors there to study this one"});
  }
  return trunk;
}

}  // namespace core

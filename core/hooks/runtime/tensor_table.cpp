#include "core/hooks/runtime/tensor_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

namespace core {

void Selection::require_mutable() const {
  if (!is_mutable) throw std::runtime_error("the selection is not mutable; declare it as mutable_tensors");
}

size_t TensorTable::add(std::string name, Getter get, std::function<void()> on_select, Sharding sharding) {
  entries_.push_back({std::move(name), std::move(get), std::move(on_select), std::move(sharding)});
  return entries_.size() - 1;
}

size_t TensorTable::add_own(std::string name, const OwnedTensor& tensor) {
  const size_t id = add(std::move(name), [view = tensor.view] { return view; });
  entries_[id].source = id;
  entries_[id].memory = tensor.memory;
  return id;
}

size_t TensorTable::add_copy(std::string name, size_t source) {
  const size_t id = add_own(std::move(name), memory.make_like(state(source)));
  entries_[id].sharding = sharding(source);
  entries_[id].source = source;
  refresh(id);
  return id;
}

void TensorTable::refresh(size_t copy_id) {
  if (entries_[copy_id].source != copy_id) memory.copy(state(copy_id), state(entries_[copy_id].source));
}

void TensorTable::write_back(size_t copy_id) { memory.copy(state(entries_[copy_id].source), state(copy_id)); }

TensorView TensorTable::state(size_t id) const {
  std::optional<TensorView> tensor = view(id);
  if (!tensor) throw std::logic_error(name(id) + " does not exist now");
  return std::move(*tensor);
}

Selection TensorTable::select(const Names& patterns, Role role, const std::string& subject) {
  const Names families = families_for(role);
  std::vector<size_t> allowed;
  for (size_t id = 0; id < size(); ++id) {
    if (std::ranges::count(families, name(id).substr(0, name(id).find('.'))) > 0) allowed.push_back(id);
  }
  Selection selection{{}, role != Role::kTensors};
  std::vector<bool> taken(size());
  Problems problems;
  for (const std::string& pattern : patterns) {
    bool matched = false;
    bool matched_in_vain = false;
    Names kin;
    for (const size_t id : allowed) {
      const Entry& entry = entries_[id];
      if (!entry.is_never_there && entry.name.starts_with(pattern.substr(0, pattern.find('.'))))
        kin.push_back(entry.name);
      if (!matches(pattern, entry.name)) continue;
      if (entry.needs_last_word && !pattern.ends_with(entry.name.substr(entry.name.rfind('.')))) continue;
      matched_in_vain |= entry.is_never_there;
      if (entry.is_never_there) continue;
      matched = true;
      if (!taken[id]) selection.ids.push_back(id);
      taken[id] = true;
      if (entry.on_select) entry.on_select();
    }
    if (matched || pattern == "buffers.*") continue;  // a transformer has none
    problems.push_back(
        {fmt::format(
             "{} selects {}, which {}", subject, in_quotes(pattern),
             matched_in_vain
                 ? "can never give a tensor: ssl-run does not see such a module's output, as inside a TorchScript trunk"
                 : "matches no tensor"),
         "use names such as: " + listed(kin.empty() ? families : kin, 8), closest_note(pattern, kin)});
  }
  refuse_if_any(problems);
  return selection;
}

std::vector<size_t> TensorTable::starting_with(std::initializer_list<std::string_view> prefixes) const {
  std::vector<size_t> ids;
  for (size_t id = 0; id < size(); ++id) {
    if (std::ranges::any_of(prefixes, [&](std::string_view prefix) { return name(id).starts_with(prefix); }))
      ids.push_back(id);
  }
  return ids;
}

Selection select_modules(const Names& modules, const Names& patterns, const std::string& subject) {
  Problems problems;
  for (const std::string& pattern : patterns) {
    if (std::ranges::any_of(modules, [&](const std::string& module) { return matches(pattern, module); })) continue;
    problems.push_back({fmt::format("{} selects {}, which matches no module", subject, in_quotes(pattern)),
                        "use names such as: " + listed(modules, 12), closest_note(pattern, modules)});
  }
  refuse_if_any(problems);
  Names chosen = modules;
  std::erase_if(chosen, [&](const std::string& module) {
    return std::ranges::none_of(patterns, [&](const std::string& pattern) { return matches(pattern, module); });
  });
  return {.ids = {}, .modules = std::move(chosen)};
}

}  // namespace core

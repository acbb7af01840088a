#include "core/hooks/tensor_table.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <stdexcept>

namespace core {

bool matches(const std::string& pattern, const std::string& name) {
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

Names patterns_in(const Names& items) {
  Names patterns;
  for (const std::string& item : items) {
    for (std::string& pattern : split_commas(item)) patterns.push_back(std::move(pattern));
  }
  return patterns;
}

Names families_for(Role role) {
  Names families = {"parameters", "buffers"};
  if (role == Role::kCopies) return families;
  families.insert(families.end(), {"gradients", "optimizer", "inputs"});
  if (role == Role::kMutableTensors) return families;
  families.insert(families.end(), {"outputs", "activations", "loss", "samples", "eval", "copies"});
  return families;
}

size_t TensorTable::add(std::string name, Getter get, std::function<void()> on_select) {
  entries_.push_back({std::move(name), std::move(get), std::move(on_select)});
  return entries_.size() - 1;
}

size_t TensorTable::add_copy(std::string name, size_t source) {
  TensorView own = state(source);
  own.data = storage_.emplace_back((own.bytes() / sizeof(int64_t)) + 1).data();
  const size_t id = add(std::move(name), [own] { return own; });
  entries_[id].source = source;
  refresh(id);
  return id;
}

void TensorTable::refresh(size_t copy_id) { copy(state(copy_id), state(entries_[copy_id].source)); }

void TensorTable::write_back(size_t copy_id) { copy(state(entries_[copy_id].source), state(copy_id)); }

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
    Names kin;
    for (const size_t id : allowed) {
      if (name(id).starts_with(pattern.substr(0, pattern.find('.')))) kin.push_back(name(id));
      if (!matches(pattern, name(id))) continue;
      matched = true;
      if (!taken[id]) selection.ids.push_back(id);
      taken[id] = true;
      if (entries_[id].on_select) entries_[id].on_select();
    }
    if (matched) continue;
    problems.push_back({fmt::format("{} selects {}, which matches no tensor", subject, in_quotes(pattern)),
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

const sslrun_tensor* TensorTable::lend(size_t id, bool writable) {
  const std::optional<TensorView> now = view(id);
  if (!now) return nullptr;
  Entry& entry = entries_[id];
  TensorView& lent = entry.lent;
  // Extents are copied into place, so that a tensor lent earlier in this handler keeps its pointers. Even one without
  // dimensions has pointers that are not null.
  lent.shape.reserve(std::max<size_t>(1, now->shape.size()));
  lent.strides.reserve(lent.shape.capacity());
  lent = *now;
  const DLDataType type = lent.element == Element::kFloat32 ? DLDataType{kDLFloat, 32, 1} : DLDataType{kDLInt, 64, 1};
  uint32_t flags = 0;
  if (writable) flags |= SSLRUN_TENSOR_WRITABLE;
  if (lent.is_row_major()) flags |= SSLRUN_TENSOR_ROW_MAJOR;
  sslrun_tensor& tensor = entry.tensors.at(writable ? 1 : 0);
  tensor = {.size = sizeof tensor,
            .flags = flags,
            .name = entry.name.c_str(),
            .count = lent.count(),
            .dl = {lent.data,
                   {kDLCPU, 0},
                   static_cast<int32_t>(lent.shape.size()),
                   type,
                   lent.shape.data(),
                   lent.strides.data(),
                   0},
            .stream = nullptr,
            .whole_shape = lent.shape.data(),
            .shard_offset = 0};
  return &tensor;
}

size_t TensorTable::id_of(const sslrun_tensor* tensor) const {
  for (size_t id = 0; id < size(); ++id) {
    if (tensor == entries_[id].tensors.data() || tensor == &entries_[id].tensors[1]) return id;
  }
  throw std::runtime_error("the tensor does not come from a selection");
}

}  // namespace core

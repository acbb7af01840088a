// Every tensor that a hook can select, by name.
#pragma once

#include <deque>
#include <functional>

#include "core/base/memory.hpp"
#include "core/hooks/manifest/tensor_families.hpp"

namespace core {

struct Selection {
  std::vector<size_t> ids;
  bool is_mutable = false;
  std::optional<Names> modules{};  // for an option of type `modules`, which has no tensors
  std::string owner{};             // INSTANCE.OPTION

  // For the rehearsal, which warns of a hook that only ever looks at the wrong time.
  mutable bool was_asked = false;
  mutable bool was_found = false;

  // Throws unless it is.
  void require_mutable() const;

  void note_use(bool found) const {
    was_asked = true;
    was_found = was_found || found;
  }
};

class TensorTable {
 public:
  using Getter = std::function<std::optional<TensorView>()>;

  // Ids count up from 0. `on_select` is called whenever a hook selects the tensor.
  size_t add(std::string name, Getter get, std::function<void()> on_select = {}, Sharding sharding = {});

  // Adds a tensor that the table owns. It stays as it is when it is refreshed.
  size_t add_own(std::string name, const OwnedTensor& tensor);

  // From now on only a pattern that ends in its last word selects it, so that no wildcard pays for it.
  void hide_from_wildcards(size_t id) { entries_[id].needs_last_word = true; }

  // From now on a pattern that matches nothing else is refused.
  void mark_as_never_there(size_t id) { entries_[id].is_never_there = true; }

  // Adds a tensor that the table owns, and fills it from `source`, which must exist now.
  size_t add_copy(std::string name, size_t source);

  // Fills a copy from its source again, or the source from it.
  void refresh(size_t copy_id);
  void write_back(size_t copy_id);

  size_t size() const { return entries_.size(); }
  const std::string& name(size_t id) const { return entries_[id].name; }

  const Sharding& sharding(size_t id) const { return entries_[id].sharding; }

  // Nothing if it does not exist at this event.
  std::optional<TensorView> view(size_t id) const { return entries_[id].get(); }

  // For a tensor that always exists.
  TensorView state(size_t id) const;

  Shape whole_shape(size_t id) const {
    return sharding(id).kind == Sharding::kShard ? sharding(id).whole : state(id).shape;
  }

  // Those of the families that the role allows, in the order of the patterns. Refuses a pattern that matches nothing.
  Selection select(const Names& patterns, Role role, const std::string& subject);

  // The ids whose names start with one of the prefixes.
  std::vector<size_t> starting_with(std::initializer_list<std::string_view> prefixes) const;

  Memory memory;

 private:
  struct Entry {
    std::string name;
    Getter get;
    std::function<void()> on_select;
    Sharding sharding;
    size_t source = 0;  // these two of a copy
    std::shared_ptr<void> memory{};
    bool needs_last_word = false;
    bool is_never_there = false;
  };

  std::deque<Entry> entries_;
};

// Those that the patterns match, in their own order. Refuses a pattern that matches none.
Selection select_modules(const Names& modules, const Names& patterns, const std::string& subject);

}  // namespace core

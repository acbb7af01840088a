// Saved members as bytes. Each is written after its name, so state from another layout is refused and never misread.
#pragma once

#include <sslrun/detail/entry.hpp>

namespace sslrun::detail {

template <class T>
constexpr bool is_sequence = std::is_same_v<T, std::string>;
template <class T>
constexpr bool is_sequence<std::vector<T>> = true;

template <class T>
void put(std::string& out, const T& value) {
  if constexpr (is_sequence<T>) {
    put<uint64_t>(out, value.size());
    for (const auto& item : value) put<typename T::value_type>(out, item);
  } else {
    static_assert(std::is_trivially_copyable_v<T> && !std::is_pointer_v<T> && !std::is_base_of_v<Handle, T> &&
                      !std::is_same_v<T, std::string_view>,
                  "this member cannot be saved as it is: use numbers, plain structs, std::string and std::vector, or "
                  "SSLRUN_CUSTOM_STATE");
    out.append(reinterpret_cast<const char*>(&value), sizeof(T));
  }
}

template <class T>
void take(std::string_view& in, T& value) {
  if constexpr (is_sequence<T>) {
    uint64_t count = 0;
    take(in, count);
    value.clear();
    for (; count > 0; --count) {
      typename T::value_type item{};
      take(in, item);
      value.push_back(std::move(item));
    }
  } else {
    if (in.size() < sizeof(T)) throw Error("the saved state is shorter than this hook's");
    std::memcpy(static_cast<void*>(&value), in.data(), sizeof(T));
    in.remove_prefix(sizeof(T));
  }
}

template <class Self, auto Member>
constexpr Entry saved(std::string_view name) {
  Entry entry{"", name};
  entry.save = [](void* self, std::string& out) { put(out, static_cast<Self*>(self)->*Member); };
  entry.load = [](void* self, int64_t /*version*/, std::string_view& in) {
    take(in, static_cast<Self*>(self)->*Member);
  };
  return entry;
}

template <class Self>
constexpr Entry custom_state(std::string_view version, std::string_view oldest) {
  Entry entry{"state", version};
  entry.save = [](void* self, std::string& out) { put<std::string>(out, static_cast<Self*>(self)->save_state()); };
  entry.load = [](void* self, int64_t saved_version, std::string_view& in) {
    std::string state;
    take(in, state);
    static_cast<Self*>(self)->load_state(saved_version, state);
  };
  return entry.with(".oldest", oldest);
}

// Custom state has no name, so that it can take over from any version.
inline std::string label_of(const Entry& entry) { return std::string(entry.key.empty() ? entry.name : ""); }

inline std::string save_entries(std::span<const Entry> entries, void* self) {
  std::string out;
  for (const Entry& entry : entries) {
    if (entry.save == nullptr) continue;
    put(out, label_of(entry));
    entry.save(self, out);
  }
  return out;
}

inline void load_entries(std::span<const Entry> entries, void* self, int64_t version, std::string_view in) {
  for (const Entry& entry : entries) {
    if (entry.load == nullptr) continue;
    std::string label;
    take(in, label);
    if (label != label_of(entry)) throw Error("the saved state has '" + label + "' for '" + label_of(entry) + "'");
    entry.load(self, version, in);
  }
  if (!in.empty()) throw Error("the saved state is longer than this hook's");
}

}  // namespace sslrun::detail

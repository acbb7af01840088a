// Making the values that cross to hooks, and checking those that come back.
#pragma once

#include <sslrun/hook.h>

#include <memory_resource>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace core {

using Arguments = std::span<const sslrun_value>;

inline sslrun_value none_value() { return {SSLRUN_NONE, {.bytes = {}}}; }
inline sslrun_value bool_value(bool value) { return {SSLRUN_BOOL, {.boolean = value}}; }
inline sslrun_value i64_value(int64_t value) { return {SSLRUN_I64, {.i64 = value}}; }
inline sslrun_value f64_value(double value) { return {SSLRUN_F64, {.f64 = value}}; }
inline sslrun_value handle_value(const sslrun_handle* handle) { return {SSLRUN_HANDLE, {.handle = handle}}; }

inline std::string_view bytes_of(const sslrun_value& value) {
  return {static_cast<const char*>(value.as.bytes.data), value.as.bytes.count};
}

// A copy, since a hook's bytes need not be aligned. Throws unless they are whole floats.
std::vector<float> floats_of(const sslrun_value& bytes);

// Throws unless each item of the list is of this type.
Arguments items_of(const sslrun_value& list, uint32_t type);

// What is wrong with a value that should be of this type, as in "str, expected i64"; empty if nothing is.
std::string misfit(const sslrun_value& value, uint32_t type);

// Owns what its values point to, until it is cleared.
class Arena {
 public:
  sslrun_value text(std::string_view text);
  sslrun_value bytes(std::string_view bytes);
  sslrun_value list(Arguments items);
  sslrun_value list(std::initializer_list<sslrun_value> items) { return list(Arguments(items.begin(), items.size())); }
  sslrun_value texts(const std::vector<std::string>& items);

  // With all that it points to, but for handles and tensors.
  sslrun_value copy(const sslrun_value& value);

  void clear() {
    if (!is_used_) return;
    memory_.release();
    is_used_ = false;
  }

 private:
  char* keep(const void* data, size_t size);

  std::pmr::monotonic_buffer_resource memory_;
  bool is_used_ = false;
};

}  // namespace core

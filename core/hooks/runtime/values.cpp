#include "core/hooks/runtime/values.hpp"

#include <fmt/format.h>

#include <cstring>
#include <vector>

#include "core/hooks/manifest/hook_method.hpp"

namespace core {
namespace {

constexpr int kMaxListDepth = 8;

const char* flaw(const sslrun_value& value, int depth) {
  switch (value.type) {
    case SSLRUN_STR: return value.as.str == nullptr ? "a NULL str" : nullptr;
    case SSLRUN_BYTES: return value.as.bytes.data == nullptr && value.as.bytes.count > 0 ? "NULL bytes" : nullptr;
    case SSLRUN_HANDLE: return value.as.handle == nullptr ? "a NULL handle" : nullptr;
    case SSLRUN_TENSOR: return value.as.tensor == nullptr ? "a NULL tensor" : nullptr;
    case SSLRUN_MUTABLE_TENSOR:
      if (value.as.tensor == nullptr) return "a NULL tensor";
      return (value.as.tensor->flags & SSLRUN_TENSOR_WRITABLE) == 0 ? "a tensor that is not writable" : nullptr;
    case SSLRUN_LIST:
      if (depth == kMaxListDepth) return "a list nested past the limit of 8";
      if (value.as.list.items == nullptr && value.as.list.count > 0) return "a NULL list";
      for (const sslrun_value& item : Arguments(value.as.list.items, value.as.list.count)) {
        if (const char* found = flaw(item, depth + 1)) return found;
      }
      return nullptr;
    default: return value.type > SSLRUN_MUTABLE_TENSOR ? "a value of an unknown type" : nullptr;
  }
}

}  // namespace

std::string misfit(const sslrun_value& value, uint32_t type) {
  const bool lends_less = type == SSLRUN_TENSOR && value.type == SSLRUN_MUTABLE_TENSOR;
  if (value.type != type && !lends_less) return fmt::format("{}, expected {}", type_name(value.type), type_name(type));
  const char* found = flaw(value, 0);
  return found != nullptr ? found : "";
}

char* Arena::keep(const void* data, size_t size) {
  is_used_ = true;
  auto* kept = static_cast<char*>(memory_.allocate(size + 1));
  if (size > 0) std::memcpy(kept, data, size);
  kept[size] = '\0';
  return kept;
}

sslrun_value Arena::text(std::string_view text) { return {SSLRUN_STR, {.str = keep(text.data(), text.size())}}; }

sslrun_value Arena::bytes(std::string_view bytes) {
  return {SSLRUN_BYTES, {.bytes = {keep(bytes.data(), bytes.size()), bytes.size()}}};
}

sslrun_value Arena::list(Arguments items) {
  const void* kept = keep(items.data(), items.size_bytes());
  return {SSLRUN_LIST, {.list = {static_cast<const sslrun_value*>(kept), items.size()}}};
}

sslrun_value Arena::copy(const sslrun_value& value) {
  if (value.type == SSLRUN_STR) return text(value.as.str);
  if (value.type == SSLRUN_BYTES) return bytes(bytes_of(value));
  if (value.type != SSLRUN_LIST) return value;
  std::vector<sslrun_value> items;
  for (const sslrun_value& item : Arguments(value.as.list.items, value.as.list.count)) items.push_back(copy(item));
  return list(items);
}

sslrun_value Arena::texts(const std::vector<std::string>& items) {
  std::vector<sslrun_value> values;
  values.reserve(items.size());
  for (const std::string& item : items) values.push_back(text(item));
  return list(values);
}

std::vector<float> floats_of(const sslrun_value& bytes) {
  const std::string_view given = bytes_of(bytes);
  if (given.size() % sizeof(float) != 0)
    throw std::runtime_error("there are " + std::to_string(given.size()) + " bytes, expected 4 for each float32");
  std::vector<float> floats(given.size() / sizeof(float));
  given.copy(reinterpret_cast<char*>(floats.data()), given.size());
  return floats;
}

Arguments items_of(const sslrun_value& list, uint32_t type) {
  const Arguments items(list.as.list.items, list.as.list.count);
  for (const sslrun_value& item : items) {
    if (const std::string found = misfit(item, type); !found.empty())
      throw std::runtime_error("an item of the list is " + found);
  }
  return items;
}

}  // namespace core

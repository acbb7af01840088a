// The C++ types of the values that cross between hooks and the host.
#pragma once

#include <sslrun/hook.h>

#include <cstddef>
#include <filesystem>
#include <forward_list>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace sslrun {

using Run = sslrun_run;

// What a failed call throws. A hook may throw any std::exception.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Borrowed, as a std::span is.
using Bytes = std::span<const std::byte>;

// An option that is never printed or written out.
struct Secret {
  std::string text;
};

// Borrowed until the handler returns.
class Tensor {
 public:
  explicit Tensor(const sslrun_tensor* tensor) : tensor_(tensor) {}

  const sslrun_tensor& raw() const { return *tensor_; }
  std::string_view name() const { return tensor_->name; }
  std::span<const int64_t> shape() const { return {tensor_->dl.shape, static_cast<size_t>(tensor_->dl.ndim)}; }
  std::span<const int64_t> strides() const { return {tensor_->dl.strides, shape().size()}; }

  // Of the tensor that this one is a shard of, or else its own.
  std::span<const int64_t> whole_shape() const { return {tensor_->whole_shape, shape().size()}; }

  // All elements, in memory order. Throws if they are of the other type, or on a GPU.
  std::span<const float> floats() const { return elements<float>(kDLFloat, "float32"); }
  std::span<const int64_t> ints() const { return elements<int64_t>(kDLInt, "int64"); }

 protected:
  template <class T>
  std::span<T> elements(uint8_t code, const char* type) const {
    if (tensor_->dl.dtype.code != code) throw Error(std::string(name()) + " does not hold " + type);
    if (tensor_->dl.device.device_type != kDLCPU) throw Error(std::string(name()) + " is not in host memory");
    return {static_cast<T*>(tensor_->dl.data), static_cast<size_t>(tensor_->count)};
  }

 private:
  const sslrun_tensor* tensor_;
};

class MutableTensor : public Tensor {
 public:
  using Tensor::Tensor;
  std::span<float> mutable_floats() const { return elements<float>(kDLFloat, "float32"); }
};

namespace detail {

// Keeps what a converted value points to, for the length of one call.
struct Scratch {
  std::forward_list<std::string> texts;
  std::forward_list<std::vector<sslrun_value>> lists;
};

// How a type crosses: its `name` in signatures and `option` in options, its `tag`, and conversions both ways.
template <class T>
struct Wire {
  static_assert(!std::is_same_v<T, T>,
                "this type cannot cross between hooks: use bool, int64_t, double, std::string, sslrun::Bytes, "
                "std::vector, sslrun::Tensor or sslrun::Tensors");
};

template <class T>
T from_value(const sslrun_value& value) {
  const bool lends_less = Wire<T>::tag == SSLRUN_TENSOR && value.type == SSLRUN_MUTABLE_TENSOR;
  if (value.type != Wire<T>::tag && !lends_less) throw Error("a value is not of type " + std::string(Wire<T>::name));
  return Wire<T>::from(value);
}

template <class T>
sslrun_value to_value(const T& source, Scratch& scratch) {
  sslrun_value value{};
  value.type = Wire<T>::tag;
  Wire<T>::to(source, value, scratch);
  return value;
}

}  // namespace detail

// An item of a list whose items differ in type. Borrowed until the handler returns.
struct Value {
  sslrun_value raw;

  // Throws if the item is of another type.
  template <class T>
  T as() const {
    return detail::from_value<T>(raw);
  }
};

namespace detail {

template <>
inline Value from_value<Value>(const sslrun_value& value) {
  return {value};
}

template <>
inline sslrun_value to_value<Value>(const Value& source, Scratch& /*scratch*/) {
  return source.raw;
}

template <>
struct Wire<void> {
  static constexpr std::string_view name = "none";
};

// clang-format off
#define SSLRUN_P_WIRE(Type, type_name, option_name, type_tag, read, write)                      \
  template <>                                                                                  \
  struct Wire<Type> {                                                                          \
    static constexpr std::string_view name = type_name;                                        \
    static constexpr std::string_view option = option_name;                                    \
    static constexpr uint32_t tag = type_tag;                                                  \
    static Type from(const sslrun_value& value) { return Type read; }                          \
    static void to(const Type& source, sslrun_value& value, [[maybe_unused]] Scratch& scratch) { value.as.write; } \
  };

SSLRUN_P_WIRE(bool, "bool", "bool", SSLRUN_BOOL, (value.as.boolean), boolean = source)
SSLRUN_P_WIRE(int64_t, "i64", "i64", SSLRUN_I64, (value.as.i64), i64 = source)
SSLRUN_P_WIRE(double, "f64", "f64", SSLRUN_F64, (value.as.f64), f64 = source)
SSLRUN_P_WIRE(std::string, "str", "str", SSLRUN_STR, (value.as.str), str = source.c_str())
SSLRUN_P_WIRE(std::string_view, "str", "str", SSLRUN_STR, (value.as.str), str = scratch.texts.emplace_front(source).c_str())
SSLRUN_P_WIRE(std::filesystem::path, "str", "path", SSLRUN_STR, (value.as.str), str = source.c_str())
SSLRUN_P_WIRE(Secret, "str", "secret", SSLRUN_STR, {value.as.str}, str = source.text.c_str())
SSLRUN_P_WIRE(Tensor, "tensor", "", SSLRUN_TENSOR, (value.as.tensor), tensor = &source.raw())
SSLRUN_P_WIRE(MutableTensor, "mutable_tensor", "", SSLRUN_MUTABLE_TENSOR, (value.as.tensor), tensor = &source.raw())
SSLRUN_P_WIRE(Bytes, "bytes", "", SSLRUN_BYTES, (static_cast<const std::byte*>(value.as.bytes.data), value.as.bytes.count),
             bytes = (sslrun_bytes{source.data(), source.size()}))
// clang-format on

template <class T>
struct Wire<std::vector<T>> {
  static constexpr std::string_view name = "list";
  static constexpr std::string_view option = std::is_same_v<T, int64_t>                 ? "i64_list"
                                             : std::is_same_v<T, double>                ? "f64_list"
                                             : std::is_same_v<T, std::string>           ? "str_list"
                                             : std::is_same_v<T, std::filesystem::path> ? "path_list"
                                                                                        : "";
  static constexpr uint32_t tag = SSLRUN_LIST;

  static std::vector<T> from(const sslrun_value& value) {
    std::vector<T> items;
    for (const sslrun_value& item : std::span(value.as.list.items, value.as.list.count)) {
      items.push_back(from_value<T>(item));
    }
    return items;
  }

  static void to(const std::vector<T>& source, sslrun_value& value, Scratch& scratch) {
    std::vector<sslrun_value>& items = scratch.lists.emplace_front();
    for (const T& item : source) items.push_back(to_value<T>(item, scratch));
    value.as.list = {items.data(), items.size()};
  }
};

// A signature as a manifest spells it, such as "(str, i64) -> none".
struct Spelling {
  char text[160]{};
  size_t size = 0;

  constexpr void add(std::string_view part) {
    for (const char letter : part) text[size++] = letter;
  }
};

template <class Result, class... Args>
inline constexpr Spelling spelt = [] {
  Spelling spelling;
  spelling.add("(");
  ((spelling.add(spelling.size > 1 ? ", " : ""), spelling.add(Wire<std::decay_t<Args>>::name)), ...);
  spelling.add(") -> ");
  spelling.add(Wire<std::decay_t<Result>>::name);
  return spelling;
}();

template <class Result, class... Args>
inline constexpr std::string_view spelling_of{spelt<Result, Args...>.text, spelt<Result, Args...>.size};

}  // namespace detail
}  // namespace sslrun

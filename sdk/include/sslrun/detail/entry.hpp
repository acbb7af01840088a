// The entries of a C++ declaration, and the manifest that they spell at compile time.
#pragma once

#include <sslrun/detail/note.h>

#include <cstring>
#include <exception>
#include <utility>

#include <sslrun/handles.hpp>

namespace sslrun::detail {

struct Attribute {
  const char* key;
  std::string_view value;
};

struct Entry {
  std::string_view key{};  // empty for a saved member, which has no line of its own
  std::string_view name{};
  std::string_view signature{};
  Attribute attributes[8]{};
  size_t attribute_count = 0;
  bool is_handle = false;
  void (*link)(void* self, const sslrun_value&) = nullptr;
  sslrun_function function = nullptr;
  void (*save)(void* self, std::string& out) = nullptr;
  void (*load)(void* self, int64_t version, std::string_view& in) = nullptr;

  constexpr Entry with(const char* attribute, std::string_view text) const {
    Entry entry = *this;
    entry.attributes[entry.attribute_count++] = {attribute, text};
    return entry;
  }

  constexpr Entry min(std::string_view text) const { return with(".min", text); }
  constexpr Entry max(std::string_view text) const { return with(".max", text); }
  constexpr Entry choices(std::string_view text) const { return with(".choices", text); }
  constexpr Entry required() const { return with(".required", "true"); }
  constexpr Entry rare() const { return with(".rare", "true"); }
  constexpr Entry each(std::string_view option) const { return with(".each", option); }
};

constexpr bool declares(std::span<const Entry> entries, std::string_view key, std::string_view name = {}) {
  for (const Entry& entry : entries) {
    if (entry.key == key && (name.empty() || entry.name == name)) return true;
  }
  return false;
}

// Returns the text's size, and writes it unless `out` is null.
constexpr size_t write_manifest(std::span<const Entry> entries, char* out) {
  size_t size = 0;
  const auto line = [&](std::string_view key, std::string_view value, std::string_view rest) {
    if (key.empty()) return;
    for (const std::string_view part : {key, std::string_view("="), value, rest}) {
      for (size_t i = 0; out != nullptr && i < part.size(); ++i) out[size + i] = part[i];
      size += part.size();
    }
    ++size;
  };
  for (const Entry& entry : entries) {
    line(entry.key, entry.name, entry.signature);
    for (size_t i = 0; i < entry.attribute_count; ++i) line(entry.attributes[i].key, entry.attributes[i].value, "");
  }
  if (declares(entries, "") && !declares(entries, "state")) line("state", "1", "");
  return size;
}

template <size_t Size>
struct Note {
  sslrun_note_header header = SSLRUN_P_NOTE_HEADER(SSLRUN_P_PADDED(Size));
  char text[SSLRUN_P_PADDED(Size)]{};
};

template <size_t Size>
constexpr Note<Size> make_note(std::span<const Entry> entries) {
  Note<Size> note;
  write_manifest(entries, note.text);
  return note;
}

// No exception may leave a hook.
template <class Body>
int32_t guarded(sslrun_call* call, const Body& body) noexcept {
  try {
    body();
    return SSLRUN_OK;
  } catch (const std::exception& error) {
    return call->fail(call, error.what());
  } catch (...) {
    return call->fail(call, "it threw something that is not a std::exception");
  }
}

template <class T>
void reply(sslrun_call* call, const T& result) {
  Scratch scratch;
  const sslrun_value value = to_value<T>(result, scratch);
  call->reply(call, &value);
}

constexpr bool is_event(std::string_view name) {
#define SSLRUN_P_IS(event) name == #event ||
  return SSLRUN_EVENTS(SSLRUN_P_IS) false;
#undef SSLRUN_P_IS
}

template <class Self, class Function>
constexpr bool is_handler = requires(Self& self, Function function, const Run& run) {
  requires std::is_void_v<decltype((self.*function)(run))>;
};

template <class Self, auto Function>
constexpr Entry handler(std::string_view event) {
  Entry entry{"on", event};
  if constexpr (is_handler<Self, decltype(Function)>) {
    entry.function = [](void* self, sslrun_call* call) {
      return guarded(call, [&] { (static_cast<Self*>(self)->*Function)(*call->run); });
    };
  }
  return entry;
}

template <bool TakesRun, class Result, class... Args>
struct Shape {
  static constexpr std::string_view spelling = spelling_of<Result, Args...>;

  template <class Self, auto Function, size_t... Index>
  static Result apply(Self& self, [[maybe_unused]] sslrun_call* call, std::index_sequence<Index...> /*indices*/) {
    if constexpr (TakesRun) {
      return (self.*Function)(*call->run, from_value<std::decay_t<Args>>(call->args[Index])...);
    } else {
      return (self.*Function)(from_value<std::decay_t<Args>>(call->args[Index])...);
    }
  }

  template <class Self, auto Function>
  static int32_t thunk(void* self, sslrun_call* call) {
    return guarded(call, [&] {
      constexpr std::index_sequence_for<Args...> indices;
      if constexpr (std::is_void_v<Result>) {
        apply<Self, Function>(*static_cast<Self*>(self), call, indices);
      } else {
        reply(call, apply<Self, Function>(*static_cast<Self*>(self), call, indices));
      }
    });
  }
};

template <class Function>
struct Provided {
  static constexpr std::string_view spelling = "not a member function";
};
template <class Self, class Result, bool Noexcept, class... Args>
struct Provided<Result (Self::*)(Args...) noexcept(Noexcept)> : Shape<false, Result, Args...> {};
template <class Self, class Result, bool Noexcept, class... Args>
struct Provided<Result (Self::*)(const Run&, Args...) noexcept(Noexcept)> : Shape<true, Result, Args...> {};
template <class Self, class Result, bool Noexcept, class... Args>
struct Provided<Result (Self::*)(Args...) const noexcept(Noexcept)> : Provided<Result (Self::*)(Args...)> {};

template <class Self, auto Function>
constexpr Entry provided(std::string_view name) {
  using Method = Provided<decltype(Function)>;
  Entry entry{"provides", name, Method::spelling};
  entry.function = &Method::template thunk<Self, Function>;
  return entry;
}

template <class Self, auto Member>
using MemberType = std::decay_t<decltype(std::declval<Self&>().*Member)>;

template <class Self, auto Member>
constexpr Entry imported(std::string_view key, std::string_view name) {
  using Type = MemberType<Self, Member>;
  static_assert(requires { Type::service; }, "a requirement must be a sslrun::Method or a service from sslrun::host");
  Entry entry{key, Type::service.empty() ? name : Type::service, Type::spelling};
  entry.is_handle = true;
  entry.link = [](void* self, const sslrun_value& value) { static_cast<Self*>(self)->*Member = Type(value.as.handle); };
  return entry;
}

template <class Self, auto Member>
constexpr Entry option(std::string_view name, std::string_view fallback, std::string_view help) {
  using Type = MemberType<Self, Member>;
  static_assert(!Wire<Type>::option.empty(), "an option cannot have this type; hook.hpp lists those that it can");
  Entry entry{"option", name};
  entry.is_handle = std::is_base_of_v<Handle, Type>;
  entry.link = [](void* self, const sslrun_value& value) {
    static_cast<Self*>(self)->*Member = from_value<Type>(value);
  };
  return entry.with(".type", Wire<Type>::option).with(".default", fallback).with(".help", help);
}

}  // namespace sslrun::detail

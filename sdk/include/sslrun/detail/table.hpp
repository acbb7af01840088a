// The function table of a C++ declaration.
#pragma once

#include <memory>
#include <new>

#include <sslrun/detail/entry.hpp>
#include <sslrun/detail/state.hpp>

namespace sslrun::detail {

template <class Self, const auto& Entries>
class Table {
  static_assert(alignof(Self) <= 64, "a hook may be aligned to at most 64 bytes");

#define SSLRUN_P_DECLARED(event)                                      \
  static_assert(                                                      \
      !requires { &Self::event; } || declares(Entries, "on", #event), \
      #event " is written but not declared: add SSLRUN_ON(" #event ")");
  SSLRUN_EVENTS(SSLRUN_P_DECLARED)
#undef SSLRUN_P_DECLARED

 public:
  static const sslrun_hook* get(sslrun_bytes manifest) {
    static std::array<sslrun_export, std::size(Entries)> exports{};
    static const sslrun_hook hook = [&] {
      size_t count = 0;
      for (const Entry& entry : Entries) {
        // Names come from string literals, so they end in a NUL.
        // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage)
        if (entry.function != nullptr) exports[count++] = {entry.name.data(), entry.function};
      }
      return sslrun_hook{
          sizeof(sslrun_hook), SSLRUN_ABI_VERSION, manifest, sizeof(Self), create, destroy, exports.data(), count,
          save_state,          load_state};
    }();
    return &hook;
  }

 private:
  static int32_t create(void* memory, sslrun_call* call) {
    return guarded(call, [&] {
      unlinked_handles = 0;
      const auto unwind = [](Self* made) { made->~Self(); };
      std::unique_ptr<Self, decltype(unwind)> self(new (memory) Self{}, unwind);
      size_t undeclared = unlinked_handles;
      const sslrun_value* link = call->args;
      for (const Entry& entry : Entries) {
        if (entry.link != nullptr) entry.link(memory, *link++);
        if (entry.is_handle && undeclared > 0) --undeclared;
      }
      if (undeclared > 0) {
        throw Error(std::to_string(undeclared) +
                    " of its methods, services, metrics, knobs or selections would never be linked; name each such "
                    "member in SSLRUN_HOOK, with SSLRUN_REQUIRES or SSLRUN_OPTION");
      }
      static_cast<void>(self.release());
    });
  }

  static int32_t destroy(void* self, sslrun_call* call) {
    return guarded(call, [&] { static_cast<Self*>(self)->~Self(); });
  }

  static int32_t save_state(void* self, sslrun_call* call) {
    return guarded(call, [&] {
      const std::string state = save_entries(Entries, self);
      reply<Bytes>(call, std::as_bytes(std::span(state)));
    });
  }

  static int32_t load_state(void* self, sslrun_call* call) {
    return guarded(call, [&] {
      const sslrun_bytes state = call->args[1].as.bytes;
      load_entries(Entries, self, call->args[0].as.i64, {static_cast<const char*>(state.data), state.count});
    });
  }
};

}  // namespace sslrun::detail

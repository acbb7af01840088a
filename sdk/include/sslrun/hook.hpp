// Hooks in C++20. hook.h is the specification; this adds types, and turns errors into exceptions and back.
//
//   struct Spike {
//     double limit{};
//     sslrun::Method<std::string(std::string)> checkpoint_model;
//     int64_t spikes = 0;
//
//     void on_step(const sslrun::Run& run) {
//       if (run.loss > limit) checkpoint_model("spike-" + std::to_string(++spikes));
//     }
//   };
//
//   SSLRUN_HOOK(Spike, "spike", "1.0.0", "Saves the model when the loss spikes.",
//               SSLRUN_OPTION(limit, "10", "The loss that counts as a spike."),
//               SSLRUN_REQUIRES(checkpoint_model), SSLRUN_SAVED(spikes), SSLRUN_ON(on_step))
//
// The host makes the struct with {}, and then fills in the declared members, so set-up belongs in on_start. A function
// that throws has failed, and what() is the reason.
#pragma once

#if __cplusplus < 202002L
// A missing header ends the build at once, where #error would be followed by pages of others.
#include "sslrun needs C++20: compile with -std=c++20"
#endif

#include <sslrun/hook.h>

#include <sslrun/detail/table.hpp>
#include <sslrun/handles.hpp>
#include <sslrun/values.hpp>

// clang-format off

// The declaration: a type, then the hook's name, version and one line about it, then entries of the kinds below. Write it
// once, outside any namespace.
#define SSLRUN_HOOK(Type, name, version, about, ...)                                                           \
  namespace {                                                                                                  \
  using SslrunSelf = Type;                                                                                     \
  constexpr ::sslrun::detail::Entry sslrun_entries[] = {                                                       \
      {"abi", SSLRUN_P_ABI_TEXT}, {"name", name}, {"version", version}, {"about", about},                       \
      SSLRUN_P_LIBRARIES __VA_ARGS__};                                                                          \
  SSLRUN_P_NOTE constexpr auto sslrun_note =                                                                    \
      ::sslrun::detail::make_note<::sslrun::detail::write_manifest(sslrun_entries, nullptr)>(sslrun_entries);  \
  }                                                                                                            \
  extern "C" const sslrun_hook* sslrun_hook_entry() {                                                          \
    return ::sslrun::detail::Table<SslrunSelf, sslrun_entries>::get({sslrun_note.text, sizeof(sslrun_note.text)}); \
  }

// Handles an event with the member function `void event(const sslrun::Run&)`.
#define SSLRUN_ON(event)                                                                                       \
  SSLRUN_P_ENTRY(event, static_assert(::sslrun::detail::is_event(#event), #event " is not an event");           \
                static_assert(::sslrun::detail::is_handler<S, decltype(&S::event)>,                            \
                              #event " has the wrong signature: write void " #event "(const sslrun::Run&)");   \
                return ::sslrun::detail::handler<S, &S::event>(#event);)

// Offers a member function to other hooks. `signature` is as they will require it, such as "(str) -> str". The function
// may take a `const sslrun::Run&` before those arguments.
#define SSLRUN_PROVIDES(method, signature)                                                                     \
  SSLRUN_P_ENTRY(method, static_assert(::sslrun::detail::Provided<decltype(&S::method)>::spelling == signature, \
                                      #method " has the wrong signature: it is declared as " signature);       \
                return ::sslrun::detail::provided<S, &S::method>(#method);)

// Links a member that is a Method or a service from sslrun::host. An optional one is false if nobody provides it.
#define SSLRUN_REQUIRES(member) SSLRUN_P_ENTRY(member, return ::sslrun::detail::imported<S, &S::member>("requires", #member);)
#define SSLRUN_OPTIONAL(member) SSLRUN_P_ENTRY(member, return ::sslrun::detail::imported<S, &S::member>("optional", #member);)

// Fills a member from the config. Its type is the option's: bool, int64_t, double, std::string, std::filesystem::path, a
// std::vector of any but the first, Secret, or a type of handles.hpp such as Writes or Tensors. The default is text, as a
// user would write it. Chain .min("0"), .max("1"), .choices("a, b"), .required(), .rare() or .each("option") to say more.
#define SSLRUN_OPTION(member, fallback, help) \
  SSLRUN_P_ENTRY(member, return ::sslrun::detail::option<S, &S::member>(#member, fallback, help);)

// Keeps a member in checkpoints: a trivially copyable type without pointers, or a std::string or std::vector of those.
#define SSLRUN_SAVED(member) SSLRUN_P_ENTRY(member, return ::sslrun::detail::saved<S, &S::member>(#member);)

// The version of the saved members, which is 1 unless this says otherwise. Raise it when their meaning changes.
#define SSLRUN_STATE_VERSION(version) ::sslrun::detail::Entry{"state", #version}

// In place of saved members: `std::string save_state()` writes `version`, and
// `void load_state(int64_t version, std::string_view)` reads every version from `oldest` on.
#define SSLRUN_CUSTOM_STATE(version, oldest) \
  SSLRUN_P_ENTRY(load_state, return ::sslrun::detail::custom_state<S>(#version, #oldest);)

// The order within an event, where that hook is loaded.
#define SSLRUN_BEFORE(hook) ::sslrun::detail::Entry{"before", hook}
#define SSLRUN_AFTER(hook) ::sslrun::detail::Entry{"after", hook}

// A file or folder that the hook makes in the output folder. A run is refused rather than write over a user's, or
// another hook's.
#define SSLRUN_OUTPUT(name) ::sslrun::detail::Entry{"output", name}

// The hook acts outside the output folder. With "skip" it is not rehearsed. With "rehearse" it is, and holds back by
// itself when run.rehearsal is set.
#define SSLRUN_EXTERNAL(how) ::sslrun::detail::Entry{"external", how}

// Where the hook runs: on "all" ranks with one state, on "each" with a state of its own, or on the "first" alone. The
// default is first for a hook with an output or that acts outside, and otherwise all.
#define SSLRUN_RANKS(which) ::sslrun::detail::Entry{"ranks", which}

// With "cuda", the hook takes tensors in a GPU's memory. Other hooks get copies in host memory.
#define SSLRUN_DEVICES(list) ::sslrun::detail::Entry{"devices", list}

// The template makes the member's absence a failed assertion, in words, instead of a page of errors.
#define SSLRUN_P_ENTRY(member, ...)                                                               \
  []<class S>(S*) -> ::sslrun::detail::Entry {                                                   \
    static_assert(requires { &S::member; }, #member " is declared but not written, or is private or overloaded"); \
    if constexpr (requires { &S::member; }) { __VA_ARGS__ } else { return {}; }                  \
  }(static_cast<SslrunSelf*>(nullptr))

// torch.hpp puts its entry here.
#define SSLRUN_P_LIBRARIES

// clang-format on

// The events of hook.h, as the host names them.
#pragma once

#include <sslrun/hook.h>

#include <array>
#include <string_view>

namespace core {

#define CORE_EVENT(name) name,
enum class Event : int32_t { SSLRUN_EVENTS(CORE_EVENT) };
#undef CORE_EVENT

#define CORE_EVENT(name) std::string_view(#name),
inline constexpr std::array kEventNames{SSLRUN_EVENTS(CORE_EVENT)};
#undef CORE_EVENT

constexpr std::string_view name_of(Event event) { return kEventNames.at(static_cast<size_t>(event)); }

}  // namespace core

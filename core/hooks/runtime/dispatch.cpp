#include "core/hooks/runtime/dispatch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "core/hooks/runtime/tensor_table.hpp"

namespace core {
namespace {

constexpr int32_t kMaxCallDepth = 64;
constexpr size_t kSelfAlignment = 64;
constexpr int64_t kQuickNanoseconds = 20'000;

int64_t nanoseconds(clockid_t clock) {
  timespec now;
  clock_gettime(clock, &now);
  return (now.tv_sec * 1'000'000'000) + now.tv_nsec;
}

int32_t export_index(const Manifest& manifest, std::string_view name) {
  return static_cast<int32_t>(std::ranges::find(manifest.exports, name) - manifest.exports.begin());
}

}  // namespace

void Dispatcher::destroy_all() {
  for (auto hook = hooks_.rbegin(); hook != hooks_.rend(); ++hook) {
    try {
      destroy(*hook);
    } catch (const HookFailure& failure) {
      warn(std::string(without_traceback(failure.what())));
    }
  }
}

Dispatcher::Hook& Dispatcher::add(const Instance& instance, const sslrun_hook& table) {
  const size_t size = ((table.self_size / kSelfAlignment) + 1) * kSelfAlignment;
  void* self = std::aligned_alloc(kSelfAlignment, size);
  if (self == nullptr) throw std::bad_alloc();
  Hook& hook = hooks_.emplace_back(
      Hook{&instance, instance.name.c_str(), &table, static_cast<int32_t>(hooks_.size()), {self, std::free}});
  for (const Event event : instance.manifest().events) {
    const int32_t index = export_index(instance.manifest(), name_of(event));
    events_.at(static_cast<size_t>(event)).handlers.push_back({&hook, table.exports[index].function, index});
  }
  return hook;
}

const sslrun_handle* Dispatcher::make_handle(HookMethod method, Callable callable, const Selection* selection) {
  const sslrun_handle* handle =
      &links_.emplace_back(Link{{sizeof(sslrun_handle), invoke}, this, std::move(method), std::move(callable)});
  if (selection != nullptr) selections_[handle] = selection;
  return handle;
}

const Selection& Dispatcher::selection_of(const sslrun_value& handle) const {
  const auto found = selections_.find(handle.as.handle);
  if (found == selections_.end() || found->second->modules)
    throw std::runtime_error("the handle is not a selection of tensors");
  return *found->second;
}

const Selection& Dispatcher::modules_of(const sslrun_value& handle) const {
  const auto found = selections_.find(handle.as.handle);
  if (found == selections_.end() || !found->second->modules)
    throw std::runtime_error("the handle is not a selection of modules");
  return *found->second;
}

// ---- Into a hook ----

// Member by member: for a braced list gcc first clears the frame with `rep stos`, which costs more than a whole call.
Dispatcher::Frame::Frame(Dispatcher& owner, Arguments arguments, uint32_t expected)
    : dispatcher(&owner), outer(owner.frame_), result_type(expected), depth(outer != nullptr ? outer->depth + 1 : 0) {
  call.size = sizeof call;
  call.run = &owner.run_;
  call.caller = outer != nullptr ? outer->call.instance : "host";
  call.args = arguments.data();
  call.count = arguments.size();
  call.reply = reply;
  call.fail = fail;
  owner.frame_ = this;
}

Dispatcher::Frame::~Frame() {
  dispatcher->frame_ = outer;
  dispatcher->call_site_.move_to(outer != nullptr ? outer->hook->index : CallSite::kHost,
                                 outer != nullptr ? outer->function : 0);
}

// Gives the function's status, which is SSLRUN_OK only if all is well.
[[gnu::always_inline]] inline int32_t Dispatcher::run_in(Frame& frame, Hook& hook, int32_t index,
                                                         sslrun_function function) {
  frame.call.instance = hook.name;
  frame.hook = &hook;
  frame.function = index;
  frame.failure = nullptr;
  call_site_.move_to(hook.index, index);
  try {
    const int32_t status = function(hook.self.get(), &frame.call);
    return frame.is_misused ? SSLRUN_ERROR : status;
  } catch (const std::exception& error) {
    return misuse(frame, fmt::format("it let an exception escape: {}", error.what()));
  } catch (...) {
    return misuse(frame, "it let an exception escape");
  }
}

sslrun_value Dispatcher::enter(Hook& hook, int32_t index, sslrun_function function, Arguments arguments,
                               uint32_t result_type) {
  if (frame_ == nullptr) {
    arena_.clear();
    call_site_.count_call();
  }
  Frame frame(*this, arguments, result_type);
  const int32_t status = run_in(frame, hook, index, function);
  if (status != SSLRUN_OK || frame.result.type != result_type) throw failure_of(frame, status);
  return frame.result;
}

HookFailure Dispatcher::failure_of(const Frame& frame, int32_t status) {
  const Instance& instance = *frame.hook->instance;
  std::string why = frame.failure != nullptr ? frame.failure : fmt::format("it returned {} and gave no reason", status);
  if (status == SSLRUN_OK) why = fmt::format("it gave no result, expected {}", type_name(frame.result_type));
  return HookFailure(
      fmt::format("hook '{}' failed in {}: {}", instance.name, function_name(instance.manifest(), frame.function), why),
      instance);
}

void Dispatcher::create(Hook& hook, Arguments imports) {
  std::memset(hook.self.get(), 0, hook.table->self_size);
  enter(hook, kCreate, hook.table->create, imports, SSLRUN_NONE);
  hook.is_created = true;
}

void Dispatcher::destroy(Hook& hook) {
  if (std::exchange(hook.is_created, false)) enter(hook, kDestroy, hook.table->destroy, {}, SSLRUN_NONE);
}

std::string Dispatcher::save_state(Hook& hook) {
  return std::string(bytes_of(enter(hook, kSaveState, hook.table->save_state, {}, SSLRUN_BYTES)));
}

void Dispatcher::load_state(Hook& hook, int64_t version, std::string_view state) {
  const sslrun_bytes bytes{state.data(), state.size()};
  const std::array arguments{i64_value(version), sslrun_value{SSLRUN_BYTES, {.bytes = bytes}}};
  enter(hook, kLoadState, hook.table->load_state, arguments, SSLRUN_NONE);
}

Callable Dispatcher::callable_for(Hook& hook, const HookMethod& provided) {
  return [this, &hook, index = export_index(hook.instance->manifest(), provided.name),
          result_type = provided.signature.result](Arguments arguments) {
    return enter(hook, index, hook.table->exports[index].function, arguments, result_type);
  };
}

// Reading a clock costs more than an empty handler. So an event whose handlers have all been quick for a while is timed
// as a whole, on the coarse clock, which ticks every few milliseconds. A tick is shared among them, and brings exact
// timing back.
void Dispatcher::fire(Event event) {
  auto& [handlers, exact_rounds] = events_[static_cast<size_t>(event)];
  if (handlers.empty()) return;
  call_site_.event.store(static_cast<int32_t>(event), std::memory_order_relaxed);
  Frame frame(*this, {}, SSLRUN_NONE);
  const bool is_exact = exact_rounds > 0;
  int64_t mark = nanoseconds(is_exact ? CLOCK_MONOTONIC : CLOCK_MONOTONIC_COARSE);
  for (Handler& handler : handlers) {
    call_site_.count_call();
    const int32_t status = run_in(frame, *handler.hook, handler.index, handler.function);
    if (status != SSLRUN_OK) [[unlikely]] {
      frame.is_misused = false;
      absorb(event, handler, failure_of(frame, status));
    }
    arena_.clear();
    if (!is_exact) continue;
    const int64_t spent = nanoseconds(CLOCK_MONOTONIC) - mark;
    mark += spent;
    handler.hook->nanoseconds += spent;
    if (spent > kQuickNanoseconds) exact_rounds = kExactRounds;
  }
  if (is_exact) {
    --exact_rounds;
  } else if (const int64_t ticked = nanoseconds(CLOCK_MONOTONIC_COARSE) - mark; ticked > 0) {
    for (const Handler& handler : handlers) handler.hook->nanoseconds += ticked / std::ssize(handlers);
    exact_rounds = kExactRounds;
  }
  call_site_.event.store(-1, std::memory_order_relaxed);
}

void Dispatcher::absorb(Event event, Handler& handler, const HookFailure& failure) {
  if (handler.hook->instance->wiring.only_warn) {
    ++handler.hook->failures;
    if (!std::exchange(handler.has_warned, true)) warn(std::string(without_traceback(failure.what())));
  } else if (event == Event::on_error || event == Event::on_end) {
    late_failures_.push_back(failure);
  } else {
    if (event == Event::on_start) silence_from(handler.hook->index);
    call_site_.event = -1;
    throw failure;
  }
}

void Dispatcher::silence_from(int32_t first) {
  for (const Event event : {Event::on_error, Event::on_end}) {
    std::erase_if(events_.at(static_cast<size_t>(event)).handlers,
                  [&](const Handler& each) { return each.hook->index >= first; });
  }
}

// ---- Out of a hook ----

int32_t Dispatcher::misuse(Frame& frame, const std::string& text) {
  if (!std::exchange(frame.is_misused, true)) frame.failure = arena_.text(text).as.str;
  return SSLRUN_ERROR;
}

void Dispatcher::check_call(const HookMethod& method, const sslrun_value* args, size_t count) {
  const std::vector<uint32_t>& types = method.signature.arguments;
  std::string wrong;
  if (frame_->function < 0) wrong = "outside a handler or a provided method";
  if (frame_->depth >= kMaxCallDepth) wrong = fmt::format("past the limit of {} nested calls", kMaxCallDepth);
  if (count != types.size() || (args == nullptr && count > 0)) {
    wrong = "with " + counted(args == nullptr ? 0 : static_cast<int64_t>(count), "argument");
  }
  for (size_t i = 0; wrong.empty() && i < count; ++i) {
    if (const std::string found = misfit(args[i], types[i]); !found.empty()) {
      wrong = fmt::format("and argument {} is {}", i + 1, found);
    }
  }
  if (wrong.empty()) return;
  misuse(*frame_, fmt::format("it called {} {}", method.spelt(), wrong));
  throw std::runtime_error("the call breaks the rules of hook.h");
}

int32_t Dispatcher::invoke(const sslrun_handle* handle, const sslrun_value* args, size_t count, sslrun_value* result) {
  const Link& link = *static_cast<const Link*>(handle);
  Dispatcher& self = *link.dispatcher;
  sslrun_value unwanted;
  if (result == nullptr) result = &unwanted;
  if (pthread_equal(pthread_self(), self.thread_) == 0 || self.frame_ == nullptr) {
    *result = {SSLRUN_STR, {.str = "a handle works only in a handler or a provided method, on the loop's thread"}};
    return SSLRUN_ERROR;
  }
  try {
    self.check_call(link.method, args, count);
    *result = link.callable({args, count});
    return SSLRUN_OK;
  } catch (const HookFailure& failure) {
    *result = self.arena_.text(failure.what());
  } catch (const std::exception& error) {
    *result = self.arena_.text(fmt::format("{}: {}", link.method.name, error.what()));
  }
  if (!self.frame_->is_misused) self.frame_->failure = result->as.str;
  return SSLRUN_ERROR;
}

int32_t Dispatcher::reply(sslrun_call* call, const sslrun_value* result) {
  Frame& frame = *reinterpret_cast<Frame*>(call);
  const std::string found = result != nullptr ? misfit(*result, frame.result_type) : "NULL";
  if (!found.empty()) return frame.dispatcher->misuse(frame, "its result is " + found);
  frame.result = frame.dispatcher->arena_.copy(*result);
  frame.result.type = frame.result_type;
  return SSLRUN_OK;
}

int32_t Dispatcher::fail(sslrun_call* call, const char* message) {
  Frame& frame = *reinterpret_cast<Frame*>(call);
  if (!frame.is_misused && message != nullptr)
    frame.failure = frame.dispatcher->arena_.text(without_backtrace(message)).as.str;
  return SSLRUN_ERROR;
}

}  // namespace core

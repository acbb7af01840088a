// Every call into a hook, and every call out of one.
#pragma once

#include <pthread.h>

#include <deque>
#include <functional>
#include <memory>

#include "core/hooks/runtime/call_site.hpp"
#include "core/hooks/runtime/values.hpp"

namespace core {

// A hook's function returned an error, threw, or broke the rules of a call.
struct HookFailure : std::runtime_error {
  HookFailure(const std::string& text, const Instance& failed) : std::runtime_error(text), hook(&failed) {}

  const Instance* hook;
};

struct Selection;

// What stands behind a handle. What it throws becomes the error that the hook is given.
using Callable = std::function<sslrun_value(Arguments)>;

class Dispatcher {
 public:
  struct Hook {
    const Instance* instance;
    const char* name;
    const sslrun_hook* table;
    int32_t index;
    std::unique_ptr<void, void (*)(void*)> self;
    bool is_created = false;
    int64_t nanoseconds = 0;  // in its handlers, with all that they called
    int64_t failures = 0;     // that were only warned of

    double seconds() const { return static_cast<double>(nanoseconds) * 1e-9; }
  };

  Dispatcher(const sslrun_run& run, CallSite& call_site) : run_(run), call_site_(call_site) {}
  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;
  ~Dispatcher() { destroy_all(); }

  // Handlers run in the order in which their hooks are added. The table must have been held against the manifest.
  Hook& add(const Instance& instance, const sslrun_hook& table);
  std::deque<Hook>& hooks() { return hooks_; }
  const std::deque<Hook>& hooks() const { return hooks_; }

  const sslrun_handle* make_handle(HookMethod method, Callable callable, const Selection* selection = nullptr);

  // Throws unless the value is a handle that was made with a selection of tensors, or of modules.
  const Selection& selection_of(const sslrun_value& handle) const;
  const Selection& modules_of(const sslrun_value& handle) const;

  // The last first. A failure becomes a warning.
  void destroy_all();

  // ---- These throw HookFailure ----

  void create(Hook& hook, Arguments imports);
  void destroy(Hook& hook);
  std::string save_state(Hook& hook);
  void load_state(Hook& hook, int64_t version, std::string_view state);

  // Calls a method that the hook provides. Its result lasts until the host next calls a hook.
  Callable callable_for(Hook& hook, const HookMethod& provided);

  // Stops at the first failure. If that is in on_start, the hooks that were not started get no on_error and no on_end.
  // Those two events reach every handler, and their failures are kept for take_late_failures.
  void fire(Event event);

  std::vector<HookFailure> take_late_failures() { return std::exchange(late_failures_, {}); }

  // ---- For callables ----

  Arena& arena() { return arena_; }
  const Instance& caller() const { return *frame_->hook->instance; }

  // Gets the failure of a hook whose wiring says on_failure: warn, the first time that each handler fails.
  std::function<void(const std::string&)> warn = [](const std::string&) {};

 private:
  struct Handler {
    Hook* hook;
    sslrun_function function;
    int32_t index;
    bool has_warned = false;
  };

  static constexpr int32_t kExactRounds = 256;

  struct Listeners {
    std::vector<Handler> handlers;
    int32_t exact_rounds = kExactRounds;  // for which each handler is still timed by itself
  };

  // The innermost call for as long as it lives. An event's handlers take turns in one.
  struct Frame {
    Frame(Dispatcher& owner, Arguments arguments, uint32_t expected);
    Frame(const Frame&) = delete;
    Frame& operator=(const Frame&) = delete;
    ~Frame();

    sslrun_call call;  // first, so that the hook's pointer to it is one to the frame
    Dispatcher* dispatcher;
    Frame* outer;
    Hook* hook = nullptr;
    int32_t function = 0;
    uint32_t result_type;
    int32_t depth;
    bool is_misused = false;  // then it has failed, whatever it returns
    const char* failure = nullptr;
    sslrun_value result = none_value();
  };

  struct Link : sslrun_handle {
    Dispatcher* dispatcher;
    HookMethod method;
    Callable callable;
  };

  sslrun_value enter(Hook& hook, int32_t index, sslrun_function function, Arguments arguments, uint32_t result_type);
  int32_t run_in(Frame& frame, Hook& hook, int32_t index, sslrun_function function);
  static HookFailure failure_of(const Frame& frame, int32_t status);
  void absorb(Event event, Handler& handler, const HookFailure& failure);
  void silence_from(int32_t first);
  void check_call(const HookMethod& method, const sslrun_value* args, size_t count);
  int32_t misuse(Frame& frame, const std::string& text);

  static int32_t invoke(const sslrun_handle* handle, const sslrun_value* args, size_t count, sslrun_value* result);
  static int32_t reply(sslrun_call* call, const sslrun_value* result);
  static int32_t fail(sslrun_call* call, const char* message);

  const sslrun_run& run_;
  CallSite& call_site_;
  pthread_t thread_ = pthread_self();
  std::deque<Hook> hooks_;
  std::deque<Link> links_;
  std::map<const sslrun_handle*, const Selection*> selections_;
  std::array<Listeners, kEventNames.size()> events_;
  std::vector<HookFailure> late_failures_;
  Frame* frame_ = nullptr;
  Arena arena_;
};

}  // namespace core

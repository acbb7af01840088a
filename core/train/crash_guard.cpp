#include "core/train/crash_guard.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "core/base/signals.hpp"

namespace core {
namespace {

std::atomic<const CrashGuard*> active = nullptr;

// The heap may be what is broken, so text is built on the stack.
class Line {
 public:
  template <class... Args>
  Line& add(fmt::format_string<Args...> format, Args&&... args) {
    end_ = fmt::format_to_n(end_, static_cast<size_t>(text_.data() + text_.size() - end_), format,
                            std::forward<Args>(args)...)
               .out;
    return *this;
  }

  std::string_view text() const { return {text_.data(), end_}; }
  void write_to(int file) const { [[maybe_unused]] const ssize_t written = write(file, text().data(), text().size()); }

 private:
  std::array<char, 1024> text_{};
  char* end_ = text_.data();
};

}  // namespace

CrashGuard::CrashGuard(const Instances& instances, const CallSite& call_site, const RankInfo& rank_info)
    : instances_(instances), call_site_(call_site), rank_(rank_info.size > 1 ? rank_info.rank : -1) {
  active = this;
  // A stack of its own, since runaway recursion leaves none.
  static std::array<char, 1 << 16> memory;
  const stack_t stack{.ss_sp = memory.data(), .ss_flags = 0, .ss_size = memory.size()};
  sigaltstack(&stack, nullptr);
  struct sigaction action{};
  action.sa_handler = on_crash;
  action.sa_flags = SA_ONSTACK | SA_RESETHAND;
  for (const int number : {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL, SIGTRAP}) sigaction(number, &action, nullptr);
  std::atexit(on_exit);
}

CrashGuard::~CrashGuard() { active = nullptr; }

void CrashGuard::begin_run(const fs::path& summary) {
  summary_ = summary;
  first_step_ = call_site_.step + 1;
}

void CrashGuard::on_crash(int number) {
  if (const CrashGuard* guard = active.exchange(nullptr)) guard->report("crashed with", signal_name(number));
  raise(number);
}

void CrashGuard::on_exit() {
  if (const CrashGuard* guard = active.exchange(nullptr)) guard->report("ended the process with", "exit()");
}

// Names of hooks and functions hold nothing that JSON would need escaped.
void CrashGuard::report(const char* how, const char* cause) const {
  if (getpid() != process_) return;
  const auto hook = static_cast<size_t>(call_site_.hook);
  const auto event = static_cast<size_t>(call_site_.event);
  const int64_t step = call_site_.step;
  const bool own_thread = pthread_equal(pthread_self(), thread_) != 0;
  Line reason;
  if (hook < instances_.size()) {
    const std::string_view function = function_name(instances_[hook].manifest(), call_site_.function);
    reason.add("{}hook '{}' {} {} in {}", own_thread ? "" : "another thread, or ", instances_[hook].name, how, cause,
               function);
    if (event < kEventNames.size() && kEventNames.at(event) != function)
      reason.add(", during {}", kEventNames.at(event));
  } else {
    reason.add("{} {} {} outside any hook's function", own_thread ? "the trainer" : "a thread", how, cause);
  }
  reason.add(", at step {}", step);
  if (rank_ >= 0) reason.add(", on rank {}", rank_);
  Line()
      .add(
          "\nerror: {}\n  fix: find the cause with ssl-run validate or a debugger; the same command goes on from the "
          "last "
          "checkpoint\n",
          reason.text())
      .write_to(STDERR_FILENO);
  if (!summary_.empty()) {
    Line()
        .add("{{\"status\": \"failed\", \"reason\": \"{}\", \"steps\": {}}}\n", reason.text(), step)
        .write_to(open(summary_.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0666));
  }
  _exit(first_step_ > 0 && step >= first_step_ ? 1 : 2);
}

std::function<WatchdogCallbacks::Location()> location_in_hooks(const Instances& instances, const CallSite& call_site) {
  return [&]() -> WatchdogCallbacks::Location {
    const auto hook = static_cast<size_t>(call_site.hook);
    const std::string step = fmt::format("at step {}", call_site.step.load());
    if (hook >= instances.size()) return {step + ", outside any hook", false};
    return {fmt::format("{}, in {} of hook '{}'", step, function_name(instances[hook].manifest(), call_site.function),
                        instances[hook].name),
            true};
  };
}

}  // namespace core

#include "core/rehearsal/child_process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <sstream>
#include <thread>

#include "core/base/clock.hpp"
#include "core/base/signals.hpp"
#include "core/ranks/store_process.hpp"

namespace core {
namespace {

// The model's own work has no deadline of the user's, but a hook can wedge it too.
constexpr double kLeastHostTimeout = 600;
constexpr size_t kOutputLines = 6;

struct Shared {
  CallSite call_site;
  std::array<char, 256> situation{};
};

auto map_shared() {
  void* memory = mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  const auto unmap = [](Shared* shared) { munmap(shared, sizeof(Shared)); };
  return std::unique_ptr<Shared, decltype(unmap)>(new (memory) Shared, unmap);
}

// A process that removes a folder if this one is killed outright. It waits for the end of a pipe, which comes when this
// process and its later children are gone.
class Janitor {
 public:
  explicit Janitor(const fs::path& folder) {
    std::array<int, 2> ends{};
    process_ = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
    if (process_ < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
    if (process_ > 0) {
      close(ends[0]);
      held_ = ends[1];
      return;
    }
    setpgid(0, 0);
    close(ends[1]);
    for (char none = 0; read(ends[0], &none, 1) < 0 && errno == EINTR;) {
    }
    std::error_code ignored;
    fs::remove_all(folder, ignored);
    _exit(0);
  }
  Janitor(const Janitor&) = delete;
  Janitor& operator=(const Janitor&) = delete;
  ~Janitor() {
    kill(process_, SIGKILL);
    waitpid(process_, nullptr, 0);
    close(held_);
  }

 private:
  pid_t process_ = 0;
  int held_ = -1;
};

[[noreturn]] void be_child(Shared& shared, const fs::path& scratch, const std::function<void(ChildProcess&)>& body) {
  ChildProcess child{shared.call_site, scratch / "run", [&](std::string_view situation) {
                       shared.situation.fill('\0');
                       situation.copy(shared.situation.data(), shared.situation.size() - 1);
                     }};
  try {
    // Its own group, so that whatever a hook starts is ended with it.
    setpgid(0, 0);

    const rlimit no_core{0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    const Descriptor output(scratch / "output", O_WRONLY | O_CREAT | O_APPEND);
    dup2(output.number(), STDOUT_FILENO);
    dup2(output.number(), STDERR_FILENO);
    dup2(Descriptor("/dev/null", O_RDONLY).number(), STDIN_FILENO);
    make_folder(child.folder);
    collect(child.findings.problems, [&] { body(child); });
  } catch (const std::exception& error) {
    child.findings.problems.push_back(
        {fmt::format("the trial of the hooks failed, with {}: {}", shared.situation.data(), cause_of(error)),
         "mend what that names; TMPDIR says where its scratch folder is made"});
  }
  try {
    write_file(scratch / "findings", {encode_findings(child.findings)});
  } catch (const FileError&) {
    _exit(1);
  }
  _exit(0);
}

// Gives how the child ended, in words that follow a hook's name. The child is left for the caller to reap.
std::string watch(pid_t child, const CallSite& call_site, double timeout) {
  uint64_t calls = 0;
  int32_t hook = CallSite::kHost;
  Clock::time_point since = Clock::now();
  while (pending_signal().empty()) {
    siginfo_t end{};
    if (waitid(P_PID, static_cast<id_t>(child), &end, WEXITED | WNOHANG | WNOWAIT) != 0) break;
    if (end.si_pid == child) {
      return end.si_code == CLD_EXITED ? fmt::format("ended the process with exit({})", end.si_status)
                                       : fmt::format("crashed with {}", signal_name(end.si_status));
    }
    const bool in_hook = call_site.hook != CallSite::kHost;
    if (std::exchange(calls, call_site.calls) != calls || (in_hook != (hook != CallSite::kHost))) since = Clock::now();
    hook = call_site.hook;
    const double allowed = in_hook ? timeout : std::max(timeout, kLeastHostTimeout);
    if (seconds_since(since) > allowed) return fmt::format("hung for {} s", allowed);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return "was lost";
}

Names last_lines(const fs::path& output) {
  const MappedFile file(output);
  const std::string_view bytes = file.bytes();
  std::istringstream tail(std::string(bytes.substr(bytes.size() - std::min<size_t>(bytes.size(), 2000))));
  Names lines;
  for (std::string line; std::getline(tail, line);) {
    // The progress of a rehearsal says nothing about a crash.
    if (!line.empty() && !line.starts_with("epoch ") && !line.starts_with('\r')) lines.push_back("output: " + line);
  }
  lines.erase(lines.begin(), lines.end() - static_cast<ptrdiff_t>(std::min(lines.size(), kOutputLines)));
  return lines;
}

Findings blame(const Instances& instances, Shared& shared, const std::string& end, Names output) {
  shared.situation.back() = '\0';
  const std::string_view situation = shared.situation.data();
  const auto hook = static_cast<size_t>(shared.call_site.hook);
  if (hook >= instances.size()) {
    return {{{fmt::format("the trainer {} outside any hook's function, with {}", end, situation),
              "a hook's thread or stray write can do that; find which with --without", std::move(output)}},
            {},
            {}};
  }
  const Instance& instance = instances[hook];
  std::string place = function_name(instance.manifest(), shared.call_site.function);
  const auto event = static_cast<size_t>(shared.call_site.event);
  if (event < kEventNames.size() && kEventNames.at(event) != place)
    place += fmt::format(", during {}", kEventNames.at(event));
  output.insert(output.begin(), fmt::format("situation: {}", situation));
  return {{{fmt::format("hook '{}' {} in {}", instance.name, end, place),
            fmt::format("mend {}{}", shown(instance.file.path),
                        end.starts_with("hung") ? ", or raise rehearsal.timeout_s if it is only slow" : ""),
            std::move(output)}},
          {instance.name},
          {}};
}

}  // namespace

Findings run_in_child(const Instances& instances, double timeout, const std::function<void(ChildProcess&)>& body) {
  const ScratchFolder scratch;
  const Janitor janitor(scratch.path());
  const auto shared = map_shared();
  const pid_t child = fork_dependent();
  if (child == 0) be_child(*shared, scratch.path(), body);

  const std::string end = watch(child, shared->call_site, timeout);
  kill(-child, SIGKILL);
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  if (const std::string signal = pending_signal(); !signal.empty()) throw Interrupted(signal);
  Findings findings = fs::exists(scratch.path() / "findings")
                          ? decode_findings(read_file(scratch.path() / "findings", size_t{1} << 30))
                          : blame(instances, *shared, end, last_lines(scratch.path() / "output"));
  if (!findings.problems.empty()) {
    findings.situation = shared->situation.data();
    findings.step = shared->call_site.step;
  }
  return findings;
}

}  // namespace core

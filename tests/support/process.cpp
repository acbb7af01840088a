#include "tests/support/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

namespace support {
namespace {

constexpr size_t kMaxOutput = size_t{1} << 28;

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Finished& finished) {
  return stream << "status " << finished.status << "\nstdout:\n" << finished.out << "stderr:\n" << finished.err;
}

Process::Process(const Words& command, const fs::path& folder, const Words& variables) {
  Words words = {"env"};
  words.insert(words.end(), variables.begin(), variables.end());
  words.insert(words.end(), command.begin(), command.end());
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);

  const core::Descriptor out(outputs_.path() / "out", O_WRONLY | O_CREAT);
  const core::Descriptor err(outputs_.path() / "err", O_WRONLY | O_CREAT);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, out.number(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, err.number(), STDERR_FILENO);
  // A shell changes the folder, since older C libraries cannot do that in a spawn.
  const std::string script = R"(cd "$0" && exec "$@")";
  Words shell = {"sh", "-c", script, folder};
  for (auto word = shell.rbegin(); word != shell.rend(); ++word) pointers.insert(pointers.begin(), word->data());
  const int error = posix_spawnp(&id_, pointers[0], &actions, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start " + command.at(0));
}

Process::~Process() {
  if (id_ == 0) return;
  kill(id_, SIGKILL);
  waitpid(id_, nullptr, 0);
}

void Process::send(int signal) const {
  if (id_ != 0) kill(id_, signal);
}

std::string Process::err() const { return core::read_file(outputs_.path() / "err", kMaxOutput); }

void Process::wait_until(const std::function<bool()>& holds) const {
  while (!holds()) {
    siginfo_t end{};
    waitid(P_PID, static_cast<id_t>(id_), &end, WEXITED | WNOHANG | WNOWAIT);
    if (end.si_pid == id_ && !holds()) throw std::runtime_error("the process ended before it got there:\n" + err());
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

Finished Process::wait() {
  int status = 0;
  waitpid(std::exchange(id_, 0), &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
          core::read_file(outputs_.path() / "out", kMaxOutput), err()};
}

Finished run(const Words& command, const fs::path& folder, const Words& variables) {
  return Process(command, folder, variables).wait();
}

}  // namespace support

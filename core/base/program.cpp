#include "core/base/program.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <system_error>

namespace core {

int run_program(const Names& words, const std::function<void(std::string_view)>& take) {
  Names command = {"env"};
  command.insert(command.end(), words.begin(), words.end());
  std::vector<char*> pointers(command.size() + 1);
  std::ranges::transform(command, pointers.begin(), [](std::string& word) { return word.data(); });

  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category(), "cannot start a program");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  std::signal(SIGCHLD, SIG_DFL);
  pid_t child = 0;
  const int error = posix_spawnp(&child, pointers[0], &actions, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);

  std::exception_ptr failure;
  try {
    char block[1 << 16];
    for (ssize_t count = 0; (count = read(ends[0], block, sizeof block)) > 0;)
      take({block, static_cast<size_t>(count)});
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  close(ends[0]);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start a program");
  int end = 0;
  waitpid(child, &end, 0);
  if (failure) std::rethrow_exception(failure);
  return WIFEXITED(end) ? WEXITSTATUS(end) : 128 + WTERMSIG(end);
}

}  // namespace core

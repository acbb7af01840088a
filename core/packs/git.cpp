#include "core/packs/git.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "core/base/text.hpp"
#include "core/packs/transfer.hpp"

namespace core::packs {
namespace {

// Hands the sink what comes out of the pipe, which is no more than a pack's worth.
void drain(int pipe, const Sink& sink) {
  size_t total = 0;
  char block[1 << 16];
  for (ssize_t count = 0; (count = read(pipe, block, sizeof block)) > 0;) {
    total += static_cast<size_t>(count);
    if (total > kMaxArchiveBytes)
      throw std::runtime_error(fmt::format("it is past the limit of {} MiB", kMaxArchiveBytes >> 20));
    sink({block, static_cast<size_t>(count)});
  }
}

// The sink gets what git prints.
void run_git(const fs::path& repository, const Names& arguments, const Sink& sink = [](std::string_view) {}) {
  // Other protocols, such as ext, run commands. Line endings must stay as they were signed.
  Names words = {"env", "GIT_ALLOW_PROTOCOL=file:git:http:https:ssh",
                 "git", "--git-dir=" + repository.string(),
                 "-c",  "core.autocrlf=false",
                 "-c",  "core.attributesFile=/dev/null"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });

  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category(), "cannot start git");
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
    drain(ends[0], sink);
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  close(ends[0]);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start git");
  int status = 0;
  waitpid(child, &status, 0);
  if (failure) std::rethrow_exception(failure);
  if (WIFEXITED(status) && WEXITSTATUS(status) == 127) throw std::runtime_error("there is no git on the PATH");
  if (status != 0) throw std::runtime_error(fmt::format("git {} failed, as it says above", arguments[0]));
}

}  // namespace

bool is_git_url(const std::string& source) {
  const Names starts = {"git+", "git@", "git://", "ssh://", "file://"};
  return source.substr(0, source.find('#')).ends_with(".git") ||
         std::ranges::any_of(starts, [&](const std::string& start) { return source.starts_with(start); });
}

void archive_from_git(const std::string& source, const Sink& sink) {
  const size_t start = source.starts_with("git+") ? 4 : 0;
  const size_t mark = std::min(source.find('#'), source.size());
  const std::string part = source.substr(std::min(mark + 1, source.size()));
  const std::string ref = part.substr(0, part.find(':'));
  const std::string folder = part.substr(std::min(ref.size() + 1, part.size()));

  const ScratchFolder scratch;
  run_git(scratch.path(), {"init", "--quiet", "--bare", "--template="});
  run_git(scratch.path(), {"fetch", "--quiet", "--depth=1", "--no-tags", "--", source.substr(start, mark - start),
                           ref.empty() ? "HEAD" : ref});
  run_git(scratch.path(), {"archive", "--format=tar", "FETCH_HEAD:" + folder}, sink);
}

}  // namespace core::packs

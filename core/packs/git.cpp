#include "core/packs/git.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/program.hpp"
#include "core/packs/transfer.hpp"

namespace core::packs {
namespace {

// The sink gets what git prints.
void run_git(const fs::path& repository, const Names& arguments, const Sink& sink = [](std::string_view) {}) {
  // Other protocols, such as ext, run commands. Line endings must stay as they were signed.
  Names words = {"GIT_ALLOW_PROTOCOL=file:git:http:https:ssh",
                 "git",
                 "--git-dir=" + repository.string(),
                 "-c",
                 "core.autocrlf=false",
                 "-c",
                 "core.attributesFile=/dev/null"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  size_t total = 0;
  const int status = run_program(words, [&](std::string_view bytes) {
    total += bytes.size();
    if (total > kMaxArchiveBytes)
      throw std::runtime_error(fmt::format("it is past the limit of {} MiB", kMaxArchiveBytes >> 20));
    sink(bytes);
  });
  if (status == 127) throw std::runtime_error("there is no git on the PATH");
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

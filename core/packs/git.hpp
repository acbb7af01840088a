// Packs in git repositories: [git+]URL[#REF[:FOLDER]]. The user's own git fetches, with their keys and settings.
#pragma once

#include "core/base/files.hpp"

namespace core::packs {

// It starts with git+, git@, git://, ssh:// or file://, or the address ends in .git.
bool is_git_url(const std::string& source);

// Hands the sink a tar of the folder. Nothing is checked out. Throws std::runtime_error; git's own words go to stderr.
void archive_from_git(const std::string& source, const Sink& sink);

}  // namespace core::packs

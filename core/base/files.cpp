#include "core/base/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace core {
namespace {

[[noreturn]] void fail(std::string_view action, const fs::path& path) {
  const char* reason = std::strerror(errno);
  throw FileError(fmt::format("cannot {} {}: {}", action, shown(path), reason));
}

void write_all(const Descriptor& file, std::string_view bytes, const fs::path& path) {
  while (!bytes.empty()) {
    const ssize_t written = write(file.number(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail("write", path);
    if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
  }
}

void sync_folder(const fs::path& folder) {
  // Some network file systems cannot sync a folder, and need not.
  if (fsync(Descriptor(folder, O_RDONLY | O_DIRECTORY).number()) != 0 && errno != EINVAL) fail("write", folder);
}

}  // namespace

Descriptor::Descriptor(const fs::path& path, int flags) : number_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {
  if (number_ < 0) fail((flags & O_CREAT) != 0 ? "write" : "open", path);
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

MappedFile::MappedFile(const fs::path& path) {
  const Descriptor file(path, O_RDONLY | O_NONBLOCK);
  struct stat status{};
  if (fstat(file.number(), &status) != 0) fail("read", path);
  if (!S_ISREG(status.st_mode)) throw FileError(fmt::format("cannot read {}: it is not a regular file", shown(path)));
  if (status.st_size == 0) return;
  const auto size = static_cast<size_t>(status.st_size);
  const void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number(), 0);
  if (data == MAP_FAILED) fail("read", path);
  bytes_ = {static_cast<const char*>(data), size};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

ScratchFolder::ScratchFolder() {
  const char* preferred = std::getenv("TMPDIR");
  const bool usable = preferred != nullptr && access(preferred, W_OK | X_OK) == 0;
  std::string name = fs::absolute(usable ? preferred : "/tmp") / "ssl-run-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) fail("make", name);
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string read_file(const fs::path& path, size_t most) {
  const Descriptor file(path, O_RDONLY);
  std::string bytes;
  char block[1 << 16];
  while (const ssize_t count = read(file.number(), block, sizeof block)) {
    if (count < 0 && errno != EINTR) fail("read", path);
    if (count > 0) bytes.append(block, static_cast<size_t>(count));
    if (bytes.size() > most) {
      throw FileError(fmt::format("cannot read {}: it is past the limit of {} bytes", shown(path), most));
    }
  }
  return bytes;
}

void write_file(const fs::path& path, const std::vector<std::string_view>& parts) {
  stream_to_file(path, [&](const Sink& sink) {
    for (const std::string_view part : parts) sink(part);
  });
}

void stream_to_file(const fs::path& path, const Writer& writer) {
  const fs::path draft = draft_of(path);
  try {
    const Descriptor file(draft, O_WRONLY | O_CREAT | O_TRUNC);
    writer([&](std::string_view part) { write_all(file, part, path); });
    if (fsync(file.number()) != 0 || rename(draft.c_str(), path.c_str()) != 0) fail("write", path);
  } catch (const std::exception&) {
    unlink(draft.c_str());
    throw;
  }
  sync_folder(draft.parent_path());
}

fs::path draft_of(const fs::path& path) {
  return fs::absolute(path).replace_filename("." + path.filename().string() + ".partial");
}

bool is_draft(const fs::path& path) {
  return path.filename().string().starts_with('.') && path.extension() == ".partial";
}

void make_folder(const fs::path& folder) {
  std::error_code absent;
  if (fs::is_directory(folder, absent)) return;
  const fs::path parent = fs::absolute(folder).parent_path();
  make_folder(parent);
  if (mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST) fail("make", folder);
  sync_folder(parent);
}

void put_in_place(const fs::path& from, const fs::path& to) {
  if (rename(from.c_str(), to.c_str()) != 0) {
    if (errno != ENOTEMPTY && errno != EEXIST) fail("write", to);
    std::error_code ignored;
    // Where two names cannot be swapped in one step, as on NFS, there is a moment with neither.
    if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_EXCHANGE) != 0) {
      const std::string aside = from.string() + ".old";
      if (rename(to.c_str(), aside.c_str()) != 0 || rename(from.c_str(), to.c_str()) != 0) fail("write", to);
      fs::remove_all(aside, ignored);
    }
    fs::remove_all(from, ignored);
  }
  sync_folder(fs::absolute(to).parent_path());
}

std::string why_unwritable(const fs::path& folder) {
  fs::path nearest = fs::absolute(folder);
  struct stat status{};
  while (lstat(nearest.c_str(), &status) != 0 && (errno == ENOENT || errno == ENOTDIR)) nearest = nearest.parent_path();
  // Permission bits do not tell about root, quotas or read-only mounts. Trying does.
  std::string probe = nearest / ".ssl-run-probe-XXXXXX";
  const int file = mkstemp(probe.data());
  const bool writable = file >= 0 && write(file, "?", 1) == 1;
  const char* reason = std::strerror(errno);
  if (file >= 0) {
    close(file);
    unlink(probe.c_str());
  }
  return writable ? "" : fmt::format("no file can be made in {} ({})", shown(nearest), reason);
}

fs::path resolve_path(const std::string& text, const fs::path& base) {
  const char* home = std::getenv("HOME");
  const bool at_home = home != nullptr && (text == "~" || text.starts_with("~/"));
  const fs::path whole = fs::absolute(at_home ? fs::path(home + text.substr(1)) : base / text);
  fs::path path;
  for (const fs::path& part : whole) {
    std::error_code ignored;
    if (part != "..") {
      if (part != "." && !part.empty()) path /= part;
    } else {  // above a link is the parent of its target
      path = (fs::is_symlink(path, ignored) ? fs::weakly_canonical(path, ignored) : path).parent_path();
    }
  }
  return path;
}

std::string shown(const fs::path& path) {
  std::error_code ignored;
  const fs::path relative = path.lexically_relative(fs::current_path(ignored));
  return relative.empty() || *relative.begin() == ".." ? path.string() : relative.string();
}

}  // namespace core

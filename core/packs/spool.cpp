#include "core/packs/spool.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

namespace core::packs {

Spool::Spool() : file_(std::make_shared<const Descriptor>(ScratchFolder().path() / "spool", O_RDWR | O_CREAT)) {}

Sink Spool::sink() const {
  return [file = file_](std::string_view bytes) {
    while (!bytes.empty()) {
      const ssize_t written = write(file->number(), bytes.data(), bytes.size());
      if (written < 0 && errno != EINTR)
        throw FileError(fmt::format("cannot write a temporary file in TMPDIR: {}", std::strerror(errno)));
      if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
    }
  };
}

fs::path path_of_open(const Descriptor& file) { return fmt::format("/proc/self/fd/{}", file.number()); }

}  // namespace core::packs

#include "core/data/stream/data_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <cstring>

#include "core/base/digest.hpp"
#include "core/data/sources/file_table.hpp"

namespace core {

DataFile::DataFile(const fs::path& path) : object_{path} {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0)
    throw FileError(fmt::format("cannot open {}: {}", shown(path), std::strerror(errno)));
  if (!S_ISREG(status.st_mode)) throw FileError(fmt::format("cannot read {}: it is not a regular file", shown(path)));
  object_.bytes = status.st_size;
  digest_ = short_digest(fmt::format("{}\n{} {} {}.{}", path.string(), status.st_ino, status.st_size,
                                     status.st_mtim.tv_sec, status.st_mtim.tv_nsec));
}

DataFile::DataFile(RemoteObject object, std::shared_ptr<ObjectStore> store)
    : object_(std::move(object)),
      store_(std::move(store)),
      digest_(short_digest(fmt::format("{}\n{} {}", store_->address_of(object_.url), object_.bytes, object_.version))) {
}

void DataFile::copy(int64_t offset, int64_t bytes, const Sink& sink) const {
  if (is_remote()) return store_->get(object_, offset, bytes, sink);
  sink(read(offset, bytes));
}

std::string DataFile::read(int64_t offset, int64_t bytes) const {
  if (offset < 0 || bytes < 0 || bytes > object_.bytes - offset) throw BadImage("is cut off");
  std::string all;
  if (is_remote()) {
    all.reserve(bytes);
    store_->get(object_, offset, bytes, [&](std::string_view part) { all += part; });
  } else {
    all.resize(bytes);
    read_exactly(Descriptor(path(), O_RDONLY | O_NONBLOCK), offset, bytes, all.data());
  }
  return all;
}

std::string short_digest(std::string_view text) { return digest_of({text}).substr(std::strlen("sha256:"), 32); }

}  // namespace core

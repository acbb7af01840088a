// A file of data, on disk or in an object store.
#pragma once

#include "core/http/object_store.hpp"

namespace core {

class DataFile {
 public:
  // Throws FileError.
  explicit DataFile(const fs::path& path);
  DataFile(RemoteObject object, std::shared_ptr<ObjectStore> store);

  bool is_remote() const { return store_ != nullptr; }
  const std::string& path() const { return object_.url; }
  std::string filename() const { return path().substr(path().rfind('/') + 1); }
  bool may_be_archived() const { return object_.may_be_archived; }
  int64_t bytes() const { return object_.bytes; }

  // For a cache: the name of something that is made of this file. It changes when the file does.
  std::string key_of(std::string_view part) const { return std::string(digest_).append("-").append(part); }

  // These go to the file itself. They throw StoreError, and BadImage for a file on disk.
  void copy(int64_t offset, int64_t bytes, const Sink& sink) const;
  std::string read(int64_t offset, int64_t bytes) const;

 private:
  RemoteObject object_;
  std::shared_ptr<ObjectStore> store_;
  std::string digest_;
};

// 32 hexadecimal digits.
std::string short_digest(std::string_view text);

}  // namespace core

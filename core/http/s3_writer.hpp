// A bucket that is also written to. The service checks every request's body against its SHA-256.
#pragma once

#include "core/http/s3.hpp"

namespace core {

class S3Writer : public S3Bucket {
 public:
  using S3Bucket::S3Bucket;
  using Metadata = std::map<std::string, std::string>;  // its names are in lower case

  struct Content {
    std::string bytes;
    Metadata metadata;
  };

  // Nothing if there is no such object. Fails for one of more than `most` bytes.
  std::optional<Content> read(const std::string& url, size_t most);

  // The object appears whole or not at all. `writer` gives its `bytes`, of which one part at a time is in memory. If it
  // throws, nothing appears.
  void put(const std::string& url, int64_t bytes, const Writer& writer, const Metadata& metadata = {});

  // An object that is not there is no failure.
  void remove(const std::string& url);

  // Removes the parts that a killed `put` has left, if the credentials allow that.
  void drop_unfinished(const std::string& url);

  // Fails as `put` would, and leaves no object.
  void check_writable(const std::string& url);

 private:
  bool may_retry(const HttpTransfer& request, const HttpAnswer& answer) override;
  Problem explain(const std::string& url, const HttpAnswer& answer) const override;

  HttpTransfer request_to(const char* method, const std::string& url, const std::string& query, std::string_view body,
                          const Metadata& metadata) const;
  HttpAnswer send(const char* method, const std::string& url, const std::string& query, std::string_view body = {},
                  const Metadata& metadata = {});

  // These name a multipart upload by its part of a query: uploadId=...
  std::string begin_parts(const std::string& url, const Metadata& metadata);
  void join_parts(const std::string& url, const std::string& upload, const std::string& parts, int64_t bytes);
  void drop_parts(const std::string& url, const std::string& upload);
};

}  // namespace core

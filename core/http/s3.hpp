// One bucket of S3, or of a service that speaks its protocol.
#pragma once

#include <mutex>

#include "core/http/aws_settings.hpp"
#include "core/http/object_store.hpp"

namespace core {

class S3Bucket : public ObjectStore {
 public:
  // `url` is s3://BUCKET/..., as are those that the members take.
  S3Bucket(const std::string& url, double retry_seconds);

  bool can_list() const override { return true; }
  void list(const std::string& prefix, const std::function<void(RemoteObject)>& visit) override;
  std::string address_of(const std::string& url) const override { return endpoint_ + " " + url; }

 protected:
  HttpTransfer request_for(const std::string& url) const override;
  std::string version_in(const HttpAnswer& answer) const override;
  bool may_retry(const HttpTransfer& request, const HttpAnswer& answer) override;
  Problem explain(const std::string& url, const HttpAnswer& answer) const override;
  std::string fix_for_silence() const override;

  std::string key_of(const std::string& url) const { return url.substr(std::min(url.size(), root_.size())); }

 private:
  std::string bucket_;
  std::string root_;  // s3://BUCKET/
  std::string endpoint_;
  mutable std::mutex mutex_;
  AwsSettings settings_;  // the region may be corrected, and the credentials renewed
  bool has_corrected_region_ = false;
};

}  // namespace core

#include "core/http/stores.hpp"

#include "core/http/s3.hpp"

namespace core {

std::shared_ptr<ObjectStore> open_store(const std::string& url, double retry_seconds) {
  if (url.starts_with("s3://")) return std::make_shared<S3Bucket>(url, retry_seconds);
  if (url.starts_with("hf:")) return open_hub_dataset(url, retry_seconds);
  if (url.starts_with("https://") || url.starts_with("http://")) return std::make_shared<ObjectStore>(retry_seconds);
  throw StoreError({url + " is of no known kind, expected a path, s3://, https:// or hf:",
                    "for a service that speaks S3's protocol, as Google's does, write s3:// and set AWS_ENDPOINT_URL"},
                   0);
}

}  // namespace core

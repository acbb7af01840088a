// The kinds of object store.
#pragma once

#include "core/http/object_store.hpp"

namespace core {

// `url` starts with s3://, https://, http:// or hf:. Sends nothing yet. Throws StoreError.
std::shared_ptr<ObjectStore> open_store(const std::string& url, double retry_seconds);

// A data set of the Hugging Face hub, at one commit. Its URLs are hf:ORG/NAME[@REVISION][/PATH], where
// hf://datasets/ may stand for hf:.
std::shared_ptr<ObjectStore> open_hub_dataset(const std::string& url, double retry_seconds);

}  // namespace core

// The credentials, the region and the endpoint that AWS's own tools would use, from their variables and files.
#pragma once

#include <string>

namespace core {

struct AwsCredentials {
  std::string key_id;  // empty for none, as a public bucket needs
  std::string secret;
  std::string token;
  std::string origin;  // for messages: "AWS_ACCESS_KEY_ID"

  bool operator==(const AwsCredentials&) const = default;
};

struct AwsSettings {
  AwsCredentials credentials;
  std::string region;
  std::string endpoint;  // empty for Amazon's; without a slash at its end
  bool names_bucket_in_host = false;
};

// Runs the profile's credential_process, if it has one. Throws StoreError.
AwsSettings read_aws_settings();

}  // namespace core

#include "core/http/s3.hpp"

#include <fmt/format.h>

#include "core/base/text.hpp"

namespace core {
namespace {

// The rest of an error may quote the request, with its token.
XmlFields error_in(const HttpAnswer& answer) {
  std::vector<XmlFields> errors = transfer_module().select_xml(answer.body, "/Error");
  if (errors.empty() || !is_name(errors[0]["Code"], ".")) return {};
  return {{"Code", errors[0]["Code"]}, {"Region", errors[0]["Region"]}};
}

std::string without_quotes(std::string etag) {
  std::erase(etag, '"');
  return etag;
}

}  // namespace

S3Bucket::S3Bucket(const std::string& url, double retry_seconds) : ObjectStore(retry_seconds) {
  constexpr size_t kStart = std::string_view("s3://").size();
  bucket_ = url.substr(kStart, url.find('/', kStart) - kStart);
  if (!is_name(bucket_, ".-")) throw StoreError({url + " names no bucket", "write it as s3://BUCKET/PATH"}, 0);
  root_ = fmt::format("s3://{}/", bucket_);
  settings_ = read_aws_settings();
  endpoint_ = settings_.endpoint;
}

void S3Bucket::list(const std::string& prefix, const std::function<void(RemoteObject)>& visit) {
  const TransferModule& module = transfer_module();
  for (std::string token;;) {
    // Older libcurls sign the query as it stands, so it is sorted.
    const std::string query =
        fmt::format("?{}list-type=2&prefix={}", token.empty() ? "" : "continuation-token=" + module.escape(token) + "&",
                    module.escape(key_of(prefix)));
    const HttpAnswer answer = perform(prefix, [&] {
      HttpTransfer request = request_for(root_);
      request.url += query;
      return request;
    });
    std::vector<XmlFields> pages = module.select_xml(answer.body, "/ListBucketResult");
    const bool goes_on = !pages.empty() && pages[0]["IsTruncated"] == "true";
    if (pages.empty() || (goes_on && std::exchange(token, pages[0]["NextContinuationToken"]) == token))
      throw StoreError({prefix + " cannot be listed: the server's answer is no listing of S3's", fix_for_silence()}, 0);
    for (XmlFields& object : module.select_xml(answer.body, "/ListBucketResult/Contents")) {
      const std::string url = root_ + object["Key"];
      const int64_t bytes = std::strtoll(object["Size"].c_str(), nullptr, 10);
      // Consoles make an empty object for each folder.
      if (url.starts_with(prefix) && !url.ends_with('/') && bytes >= 0)
        visit({url, bytes, without_quotes(object["ETag"]),
               object["StorageClass"] == "GLACIER" || object["StorageClass"] == "DEEP_ARCHIVE"});
    }
    if (!goes_on) return;
  }
}

HttpTransfer S3Bucket::request_for(const std::string& url) const {
  const std::scoped_lock lock(mutex_);
  std::string address = endpoint_.empty() ? fmt::format("https://s3.{}.amazonaws.com{}", settings_.region,
                                                        settings_.region.starts_with("cn-") ? ".cn" : "")
                                          : endpoint_;
  // A certificate's wildcard does not cover a name with dots.
  if (settings_.names_bucket_in_host && bucket_.find_first_of("._") == std::string::npos) {
    address.insert(address.find("//") + 2, bucket_ + ".");
  } else {
    address += "/" + bucket_;
  }
  HttpTransfer request{address + "/" + escaped_path(key_of(url))};
  const AwsCredentials& credentials = settings_.credentials;
  if (credentials.key_id.empty()) return request;
  request.signature = {settings_.region, credentials.key_id, credentials.secret};
  request.headers = {"x-amz-content-sha256: UNSIGNED-PAYLOAD"};
  if (!credentials.token.empty()) request.headers.push_back("x-amz-security-token: " + credentials.token);
  return request;
}

std::string S3Bucket::version_in(const HttpAnswer& answer) const { return without_quotes(answer.header("etag")); }

bool S3Bucket::may_retry(const HttpTransfer& request, const HttpAnswer& answer) {
  XmlFields error = error_in(answer);
  if (ObjectStore::may_retry(request, answer) || error["Code"] == "RequestTimeout") return true;
  if (answer.status != 301 && answer.status != 307 && answer.status != 400 && answer.status != 403) return false;
  const std::scoped_lock lock(mutex_);
  const std::string region = error["Region"].empty() ? answer.header("x-amz-bucket-region") : error["Region"];
  if (is_name(region, "-") && region != settings_.region && !std::exchange(has_corrected_region_, true)) {
    settings_.region = region;
    return true;
  }
  if (request.signature.region.empty()) return false;
  if (request.signature.region != settings_.region || request.signature.key_id != settings_.credentials.key_id)
    return true;  // another thread has seen to it
  const bool has_expired = error["Code"] == "ExpiredToken" || error["Code"] == "InvalidAccessKeyId";
  if (!has_expired || !has_succeeded()) return false;
  const AwsCredentials renewed = read_aws_settings().credentials;
  return std::exchange(settings_.credentials, renewed) != renewed;
}

Problem S3Bucket::explain(const std::string& url, const HttpAnswer& answer) const {
  const std::string code = error_in(answer)["Code"];
  const auto refused = [&](const std::string& why, const std::string& fix) {
    return Problem{fmt::format("{}: {} ({})", url, why, code.empty() ? fmt::format("status {}", answer.status) : code),
                   fix};
  };
  const std::scoped_lock lock(mutex_);
  const std::string& origin = settings_.credentials.origin;
  if (code == "NoSuchBucket") {
    return refused(fmt::format("{} has no bucket {}", endpoint_.empty() ? "Amazon S3" : endpoint_, in_quotes(bucket_)),
                   "correct the bucket's name, or AWS_ENDPOINT_URL");
  }
  if (code == "NoSuchKey") return refused("there is no such object", "correct the name");
  if (code == "InvalidAccessKeyId" || code == "SignatureDoesNotMatch" || code == "InvalidToken")
    return refused("the service does not accept the credentials from " + origin, "correct the key's id and secret");
  if (code == "ExpiredToken")
    return refused(fmt::format("the credentials from {} have expired", origin),
                   "renew them; a profile with a credential_process does that during a run");
  if (code == "InvalidObjectState") return refused("it is archived", "restore it, or move it out of the data");
  if (code == "RequestTimeTooSkewed") return refused("this machine's clock is wrong", "set the clock");
  if (answer.status != 403) return refused("the service refuses the request", fix_for_silence());
  if (settings_.credentials.key_id.empty()) {
    return refused("it is not public, and no credentials were found",
                   "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE");
  }
  return refused(fmt::format("the credentials from {} lack the permission", origin),
                 "have them allowed s3:ListBucket and s3:GetObject there, or use others");
}

std::string S3Bucket::fix_for_silence() const {
  return endpoint_.empty() ? "check the network; for another service than Amazon's, set AWS_ENDPOINT_URL"
                           : fmt::format("check the network, and that {} is the service's endpoint", endpoint_);
}

}  // namespace core

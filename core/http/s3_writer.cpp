#include "core/http/s3_writer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/byte_sizes.hpp"
#include "core/base/digest.hpp"

namespace core {
namespace {

constexpr int64_t kLeastPartBytes = int64_t{16} << 20;
constexpr int64_t kMostParts = 10000;  // S3's limit
constexpr std::string_view kMetadataHeader = "x-amz-meta-";
constexpr std::string_view kBodyDigestHeader = "x-amz-content-sha256: ";

std::string field_in(const HttpAnswer& answer, const char* xpath, const std::string& name) {
  std::vector<XmlFields> found = transfer_module().select_xml(answer.body, xpath);
  return found.empty() ? "" : found[0][name];
}

}  // namespace

std::optional<S3Writer::Content> S3Writer::read(const std::string& url, size_t most) {
  Content content;
  const auto ask = [&] {
    content.bytes.clear();
    return request_for(url);
  };
  const auto take = [&](const HttpAnswer&, std::string_view part) {
    if (content.bytes.append(part).size() <= most) return true;
    throw StoreError({fmt::format("{} is past the limit of {}", url, in_bytes(static_cast<int64_t>(most))),
                      "correct the address, or remove that object"},
                     0);
  };
  try {
    for (const auto& [name, value] : perform(url, ask, take).headers) {
      if (name.starts_with(kMetadataHeader)) content.metadata[name.substr(kMetadataHeader.size())] = value;
    }
  } catch (const StoreError& error) {
    if (error.status == 404) return std::nullopt;
    throw;
  }
  return content;
}

void S3Writer::put(const std::string& url, int64_t bytes, const Writer& writer, const Metadata& metadata) {
  const auto part_bytes = static_cast<size_t>(std::max(kLeastPartBytes, (bytes / kMostParts) + 1));
  std::string part;
  part.reserve(std::min(part_bytes, static_cast<size_t>(bytes)));
  std::string upload;
  std::string parts;
  int number = 0;
  const auto send_part = [&] {
    if (upload.empty()) upload = begin_parts(url, metadata);
    const HttpAnswer answer = send("PUT", url, fmt::format("partNumber={}&{}", ++number, upload), part);
    parts += fmt::format("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag></Part>", number, answer.header("etag"));
    part.clear();
  };
  try {
    writer([&](std::string_view more) {
      while (!more.empty()) {
        if (part.size() == part_bytes) send_part();
        const std::string_view fitting = more.substr(0, part_bytes - part.size());
        part += fitting;
        more.remove_prefix(fitting.size());
      }
    });
    if (upload.empty()) {
      send("PUT", url, "", part, metadata);
      return;
    }
    send_part();
    join_parts(url, upload, parts, bytes);
  } catch (const std::exception&) {
    if (!upload.empty()) drop_parts(url, upload);
    throw;
  }
}

void S3Writer::remove(const std::string& url) {
  try {
    send("DELETE", url, "");
  } catch (const StoreError& error) {
    if (error.status != 404) throw;  // Google's service says so
  }
}

void S3Writer::drop_unfinished(const std::string& url) {
  const TransferModule& module = transfer_module();
  const std::string root = url.substr(0, url.size() - key_of(url).size());
  HttpAnswer answer;
  try {
    // MinIO takes only a whole key for a prefix.
    answer = send("GET", root, fmt::format("prefix={}&uploads=", module.escape(key_of(url))));
  } catch (const Outage&) {
    throw;
  } catch (const StoreError&) {
    return;  // this takes a permission of its own
  }
  for (XmlFields& upload : module.select_xml(answer.body, "/ListMultipartUploadsResult/Upload")) {
    if (upload["Key"] == key_of(url)) drop_parts(url, "uploadId=" + module.escape(upload["UploadId"]));
  }
}

// To begin a multipart upload takes the same permission as to write.
void S3Writer::check_writable(const std::string& url) { drop_parts(url, begin_parts(url, {})); }

bool S3Writer::may_retry(const HttpTransfer& request, const HttpAnswer& answer) {
  const std::string code = field_in(answer, "/Error", "Code");
  return code == "XAmzContentSHA256Mismatch" || code == "IncompleteBody" || code == "OperationAborted" ||
         S3Bucket::may_retry(request, answer);
}

Problem S3Writer::explain(const std::string& url, const HttpAnswer& answer) const {
  Problem problem = S3Bucket::explain(url, answer);
  if (problem.fix.find("s3:GetObject") != std::string::npos)
    problem.fix =
        "have them allowed s3:ListBucket, s3:GetObject, s3:PutObject and s3:DeleteObject there, or use others";
  return problem;
}

// Older libcurls sign the query as it stands, so it is sorted, and every name has its `=`.
HttpTransfer S3Writer::request_to(const char* method, const std::string& url, const std::string& query,
                                  std::string_view body, const Metadata& metadata) const {
  const std::string digest = digest_of({body});
  HttpTransfer request = request_for(url);
  request.method = method;
  request.body = body;
  if (!query.empty()) request.url += "?" + query;
  std::erase_if(request.headers, [](const std::string& header) { return header.starts_with(kBodyDigestHeader); });
  request.headers.push_back(fmt::format("{}{}", kBodyDigestHeader, digest.substr(digest.find(':') + 1)));
  request.headers.emplace_back("Content-Type: application/octet-stream");
  for (const auto& [name, value] : metadata)
    request.headers.push_back(fmt::format("{}{}: {}", kMetadataHeader, name, value));
  return request;
}

HttpAnswer S3Writer::send(const char* method, const std::string& url, const std::string& query, std::string_view body,
                          const Metadata& metadata) {
  return perform(url, [&] { return request_to(method, url, query, body, metadata); });
}

std::string S3Writer::begin_parts(const std::string& url, const Metadata& metadata) {
  const std::string id =
      field_in(send("POST", url, "uploads=", {}, metadata), "/InitiateMultipartUploadResult", "UploadId");
  if (id.empty())
    throw StoreError({url + " cannot be written: the server's answer is not one of S3's", fix_for_silence()}, 0);
  return "uploadId=" + transfer_module().escape(id);
}

void S3Writer::join_parts(const std::string& url, const std::string& upload, const std::string& parts, int64_t bytes) {
  constexpr size_t kMostResultBytes = 1 << 20;
  const std::string body = "<CompleteMultipartUpload>" + parts + "</CompleteMultipartUpload>";
  std::string result;
  const auto ask = [&] {
    result.clear();
    return request_to("POST", url, upload, body, {});
  };
  const auto take = [&](const HttpAnswer&, std::string_view part) {
    return result.append(part).size() < kMostResultBytes;
  };
  // The status is sent before the work is done, so an error can follow a 200.
  const auto lacks_result = [&]() -> int64_t {
    return transfer_module().select_xml(result, "/CompleteMultipartUploadResult").empty() ? 1 : 0;
  };
  try {
    perform(url, ask, take, lacks_result);
  } catch (const StoreError& error) {
    // If the answer to the first try was lost, the second finds no such upload.
    if (error.status != 404 || find(url).value_or(RemoteObject{}).bytes != bytes) throw;
  }
}

void S3Writer::drop_parts(const std::string& url, const std::string& upload) {
  try {
    send("DELETE", url, upload);
  } catch (const StoreError&) {
    return;  // they cost storage, and do no other harm
  }
}

}  // namespace core

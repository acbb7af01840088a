// One request to an object store, on a connection that the calling thread keeps. It is in the module of request.hpp.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace core {

struct HttpTransfer {
  struct Signature {
    std::string region;  // empty for a request that is not signed
    std::string key_id;
    std::string secret;
  };

  std::string url;  // it may be a secret
  std::vector<std::string> headers{};
  std::string method = "GET";
  std::string_view body{};
  Signature signature{};       // S3's, of version 4
  bool is_to_the_web = false;  // it then follows redirects, and takes a password from ~/.netrc
};

struct HttpAnswer {
  int64_t status = 0;
  std::map<std::string, std::string> headers{};  // in lower case
  std::string body{};                            // only for a caller that keeps it here
  std::string failure{};                         // why there is no whole answer
  bool is_lasting = false;                       // to try again would not help with that

  bool is_success() const { return status >= 200 && status < 300; }
  std::string header(const std::string& name) const { return headers.contains(name) ? headers.at(name) : ""; }
};

// Gets the body in parts, when the status and the headers are known. False ends it without a failure. It may throw.
using TakeBody = std::function<bool(HttpAnswer& answer, std::string_view part)>;

// The text of each child of an element, by its name.
using XmlFields = std::map<std::string, std::string>;

// The module's symbol sslrun_transfer.
struct TransferModule {
  HttpAnswer (*transfer)(const HttpTransfer& request, const TakeBody& take, const std::function<bool()>& is_cancelled);
  std::string (*escape)(std::string_view text);                                   // for one part of a URL
  std::vector<XmlFields> (*select_xml)(std::string_view xml, const char* xpath);  // none if it is no XML
};

// Loads the module. Throws std::runtime_error.
const TransferModule& transfer_module();

}  // namespace core

#pragma once

#include <unistd.h>

#include <cstdlib>
#include <initializer_list>

namespace core {

// A bundled libcurl looks for certificates where it was built, so the machine's own are named. Null if it has none.
inline const char* certificates() {
  for (const char* variable : {"SSL_CERT_FILE", "CURL_CA_BUNDLE"}) {
    if (const char* file = std::getenv(variable); file != nullptr && *file != '\0') return file;
  }
  for (const char* file :
       {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"}) {
    if (access(file, R_OK) == 0) return file;
  }
  return nullptr;
}

}  // namespace core

// Telling a URL from a path.
#pragma once

#include <string_view>

namespace core {

// SCHEME://..., or a name on the Hugging Face hub.
inline bool is_remote(std::string_view path) {
  const size_t end = path.find("://");
  return path.starts_with("hf:") || (end != 0 && end != std::string_view::npos &&
                                     path.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789") == end);
}

// A data set that is known by name.
inline bool is_named_data(std::string_view path) { return path.starts_with("fashion-mnist:"); }

// A password before the host, or a query such as that of a signed URL.
inline bool may_hold_secret(std::string_view url) {
  if (!is_remote(url) || url.starts_with("hf:")) return false;
  const std::string_view rest = url.substr(url.find("://") + 3);
  const bool has_query = !url.starts_with("s3:") && rest.find('?') != std::string_view::npos;
  // A secret key can have a slash of its own.
  return has_query || rest.find('@') < rest.find('/') ||
         (rest.find(':') < rest.find('/') && rest.find('@') != std::string_view::npos);
}

}  // namespace core

#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace core {

// "sha256:" and the digest of the parts one after another, as sha256sum prints it.
std::string digest_of(const std::vector<std::string_view>& parts);

}  // namespace core

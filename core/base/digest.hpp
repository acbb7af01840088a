#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace core {

// "sha256:" and the digest of the parts one after another, as sha256sum prints it.
std::string digest_of(const std::vector<std::string_view>& parts);

// Of the parts that `give` hands over.
std::string digest_of_stream(const std::function<void(const std::function<void(std::string_view)>&)>& give);

}  // namespace core

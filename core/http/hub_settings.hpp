// What the variables of the Hugging Face hub's own client say.
#pragma once

#include "core/base/files.hpp"
#include "core/base/text.hpp"

namespace core {

// Empty if the file cannot be read.
std::string first_word_in(const fs::path& file);

// Whether a name is fit to become a part of a path and of a URL.
bool is_plain_part(std::string_view part);

fs::path hub_home();
std::string hub_endpoint();  // without a slash at its end
Names hub_headers();         // with the user's token
bool is_hub_offline();

}  // namespace core

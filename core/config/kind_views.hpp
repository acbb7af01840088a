// A method's default views are made for colour photographs. This fits them to other kinds of image.
#pragma once

#include "core/config/keys.hpp"

namespace core {

// Whether data.kind is set, or else a key that only measurements need, which stands for a kind without a name.
bool states_kind(const Options& data_section);

// `views` is as method.views is written. It stays as it is for photographs, and unless a kind is stated.
Node views_for_kind(Node views, const Options& data_section);

}  // namespace core

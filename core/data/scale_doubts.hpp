// Whether the values of images suit the model's inputs, and each other. Each result is a warning.
#pragma once

#include "core/config/settings.hpp"
#include "core/data/survey.hpp"

namespace core {

// If a view's `normalize` leaves the inputs nearly constant, or very large.
std::optional<std::string> doubt_of_normalization(const Survey& survey, const std::vector<View>& views);

// If some images, in either set, are on another scale than most training images. `test` may be null.
std::optional<std::string> doubt_of_scales(const Survey& train, const Survey* test);

}  // namespace core

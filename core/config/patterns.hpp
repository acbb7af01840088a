// The wildcard patterns by which configs and hooks name modules, tensors and keys.
#pragma once

#include <fnmatch.h>

#include "core/base/text.hpp"

namespace core {

// As the shell matches, but `*` also matches dots.
inline bool matches(const std::string& pattern, const std::string& name) {
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

// Whether a pattern under `modules` names a parameter, or any module that it lies within.
inline bool reaches(const std::string& pattern, const std::string& parameter) {
  for (size_t dot = 0; dot != std::string::npos;) {
    dot = parameter.find('.', dot + 1);
    if (matches(pattern, parameter.substr(0, dot))) return true;
  }
  return false;
}

// Any item may itself list patterns, parted by commas.
inline Names patterns_in(const Names& items) {
  Names patterns;
  for (const std::string& item : items) {
    for (std::string& pattern : split_commas(item)) patterns.push_back(std::move(pattern));
  }
  return patterns;
}

}  // namespace core

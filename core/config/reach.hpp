#pragma once

#include <fnmatch.h>

#include <string>

namespace core {

// Whether a pattern under `modules` names a parameter, or any module that it lies within.
inline bool reaches(const std::string& pattern, const std::string& parameter) {
  for (size_t dot = 0; dot != std::string::npos;) {
    dot = parameter.find('.', dot + 1);
    if (fnmatch(pattern.c_str(), parameter.substr(0, dot).c_str(), 0) == 0) return true;
  }
  return false;
}

}  // namespace core

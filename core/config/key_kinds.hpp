// Short ways to describe the usual kinds of key.
#pragma once

#include "core/config/keys.hpp"

namespace core {

constexpr double kUnbounded = std::numeric_limits<double>::infinity();
constexpr double kLargestFloat = 1e38;
constexpr double kAlmostOne = 0.999999;

inline Key number(std::string name, std::string fallback, double min, double max) {
  return {std::move(name), Type::kFloat, std::move(fallback), min, max};
}

inline Key numbers(std::string name, std::string fallback, double min, double max, size_t length) {
  return {std::move(name), Type::kFloat, std::move(fallback), min, max, {}, true, length};
}

inline Key width(std::string name, std::string fallback) {
  return {std::move(name), Type::kInt, std::move(fallback), 1, 16384};
}

inline Key count(std::string name, std::string fallback, double min, double max, Names words = {}) {
  return {std::move(name), Type::kInt, std::move(fallback), min, max, std::move(words)};
}

inline Key choice(std::string name, Names words) {
  Key key{std::move(name), Type::kText, words.front()};
  key.words = std::move(words);
  return key;
}

}  // namespace core

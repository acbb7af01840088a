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

inline Key flag(std::string name, bool fallback) { return {std::move(name), Type::kBool, fallback ? "true" : "false"}; }

inline Key choice(std::string name, Names words) {
  Key key{std::move(name), Type::kText, words.front()};
  key.words = std::move(words);
  return key;
}

// The key, with the sentence that the manual gives for it.
inline Key with_help(Key key, std::string help) {
  key.help = std::move(help);
  return key;
}

// The same, for a key that decides what the model is, such as a size. A resume may not change it.
inline Key fixed(Key key, std::string help) {
  key.is_fixed = true;
  return with_help(std::move(key), std::move(help));
}

// The same, for a number that hooks may schedule.
inline Key knob(Key key, std::string help) {
  key.is_knob = true;
  return with_help(std::move(key), std::move(help));
}

}  // namespace core

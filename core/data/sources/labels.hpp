// Classes are known by name. A label is a class's place among the names, which are sorted: as numbers if all are.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "core/base/text.hpp"

namespace core {

constexpr int32_t kNoLabel = -1;

struct Labels {
  Names classes{};
  std::vector<int32_t> of_images{};  // empty if no image has one
  std::string why_missing{};         // empty if every image has one
  std::string fix{};                 // for that, if it takes more than to add the labels

  static Labels none(std::string why) { return {.why_missing = std::move(why)}; }
};

// Collects the images' labels, in the images' order.
class LabelList {
 public:
  // An empty name, or a negative number, is no label. "3.0" and "03" are "3", and names that differ only in Unicode
  // form are the one that came first. These give whether it was a label.
  bool add(std::string_view name);
  bool add(int64_t number);

  // The first image that has no label, or -1.
  int64_t first_without() const;

  // `why` is kept if an image has no label.
  Labels finish(std::string why) &&;

 private:
  int32_t id_of(std::string_view name);

  std::map<std::string, int32_t, std::less<>> ids_;               // in the order of their first use
  std::map<std::string, int32_t, std::less<>> ids_of_spellings_;  // each as it came, and composed
  std::map<int64_t, int32_t> ids_of_numbers_;
  std::vector<int32_t> of_images_;
};

// A warning, if two classes differ only in case, spacing, invisible characters or a final full stop.
std::optional<std::string> doubt_of_spellings(const Names& classes);

}  // namespace core

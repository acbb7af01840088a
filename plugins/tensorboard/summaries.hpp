// The values of a Summary that are no scalars. The numbers are those of the fields in TensorBoard's .proto files.
#pragma once

#include <cmath>
#include <cstdlib>

#include <sslrun/hook.hpp>

#include "event_file.hpp"

// A value's metadata, which says what dashboard shows it.
inline std::string for_plugin(const std::string& name, const std::string& content = "") {
  return bytes_field(9, bytes_field(1, bytes_field(1, name) + bytes_field(2, content)));
}

inline std::string image_fields(const sslrun::MediaItem& item) {
  std::string image;
  for (size_t i = 0; i < 3; ++i) image += integer_field(i + 1, static_cast<uint64_t>(item.numbers.at(i)));
  return bytes_field(4, image + bytes_field(4, item.bytes));
}

// A bucket is given by its upper edge.
inline std::string histogram_fields(const sslrun::MediaItem& item) {
  const std::vector<double>& numbers = item.numbers;
  const std::span<const double> counts = std::span(numbers).subspan(4);
  const double width = (numbers[1] - numbers[0]) / static_cast<double>(counts.size());
  std::string edges;
  std::string buckets;
  double total = 0;
  for (size_t i = 0; i < counts.size(); ++i) {
    edges += bytes_of(numbers[0] + (width * static_cast<double>(i + 1)));
    buckets += bytes_of(counts[i]);
    total += counts[i];
  }
  return bytes_field(5, double_field(1, numbers[0]) + double_field(2, numbers[1]) + double_field(3, total) +
                            double_field(4, numbers[2]) + double_field(5, numbers[3]) + bytes_field(6, edges) +
                            bytes_field(7, buckets));
}

// A tensor of one string.
inline std::string text_fields(const sslrun::MediaItem& item) {
  return bytes_field(8, integer_field(1, 7) + bytes_field(2, "") + bytes_field(8, item.bytes)) + for_plugin("text");
}

// Empty for a kind that a later host may add.
inline std::string media_value(const sslrun::MediaItem& item) {
  const std::string fields = item.kind == "image"       ? image_fields(item)
                             : item.kind == "histogram" ? histogram_fields(item)
                             : item.kind == "text"      ? text_fields(item)
                                                        : "";
  return fields.empty() ? "" : bytes_field(1, bytes_field(1, item.name) + fields);
}

// Pairs of a key and its value. A number is written as one, so that the dashboard can sort by it.
inline std::string hyperparameters(const std::vector<std::vector<std::string>>& config) {
  std::string entries;
  for (const auto& pair : config) {
    const std::string& text = pair.at(1);
    char* end = nullptr;
    const double number = std::strtod(text.c_str(), &end);
    const bool is_number = !text.empty() && *end == '\0' && std::isfinite(number);
    entries += bytes_field(
        1, bytes_field(1, pair[0]) + bytes_field(2, is_number ? double_field(2, number) : bytes_field(3, text)));
  }
  const std::string no_floats = bytes_field(8, integer_field(1, 1) + bytes_field(2, bytes_field(2, "")));
  return bytes_field(
      1, bytes_field(1, "_hparams_/session_start_info") + no_floats + for_plugin("hparams", bytes_field(3, entries)));
}

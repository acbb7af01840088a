// Decoding a few images of a data set, to see at start-up what their headers do not show.
#pragma once

#include <cmath>

#include "core/data/dataset.hpp"

namespace core {

// Of some images' values, with white at 1. Each image weighs the same.
struct Levels {
  int64_t images = 0;
  double sum = 0;      // of their means
  double squares = 0;  // of the means of their squares
  double least = HUGE_VAL;
  double most = -HUGE_VAL;

  void add(const Levels& other);
  double mean() const { return sum / static_cast<double>(images); }
  double root_mean_square() const { return std::sqrt(squares / static_cast<double>(images)); }
  double deviation() const;
};

struct Survey {
  const Dataset* data = nullptr;
  std::map<Depth, Levels> by_depth{};  // that the images are stored in
  std::vector<Levels> by_channel{};    // a grey image counts for each
  Names assumptions{};
  bool composites = false;  // by assumption
  Problems failures{};      // only if no image at all could be decoded
};

// "data.train", without the place where that was set.
std::string bare_subject(const Dataset& data);

// Up to 32 images, in an order that spreads any first few over the set.
std::vector<int64_t> survey_order(int64_t size);

// For each channel of one image.
std::vector<Levels> channel_levels(const Image& image);

// It reads the same images each time, spread over the set: up to 32, and fewer if they are large. It reads none of a
// set that needs to be loaded first.
Survey survey_of(const Dataset& data);

}  // namespace core

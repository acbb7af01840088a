// Reading every image of a data set, to see what it holds.
#pragma once

#include <functional>

#include "core/data/dataset.hpp"

namespace core {

// Hears how many images are done, now and then, on the caller's thread.
using OnProgress = std::function<void(int64_t done)>;

struct SideRange {
  int64_t least = 0;
  int64_t median = 0;
  int64_t most = 0;
};

// All but `bad` is of the good images.
struct Scan {
  struct Bad {
    int64_t index;
    std::string why;  // reads on from the image's name
  };

  std::vector<Bad> bad;        // in order
  std::vector<int64_t> blank;  // those whose pixels are all alike, in order
  int64_t stored_bytes = 0;
  std::vector<int64_t> per_class;
  std::map<std::string, int64_t> formats;  // such as "JPEG, 3 channels of u8"
  SideRange widths;
  SideRange heights;
  int64_t with_window = 0;  // of their own
  Names warnings;           // what was assumed, and which key changes it
  Names assumptions;        // those of the warnings that are about pixels

  // For each channel, with white at 1, as `normalize` takes them. Each image weighs the same, and a grey one counts for
  // every channel.
  std::vector<double> mean;
  std::vector<double> std;
};

// The result does not depend on the number of threads.
Scan scan(const Dataset& data, int64_t threads, const OnProgress& progress);

}  // namespace core

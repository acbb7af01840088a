// A picture of what the model is given.
#pragma once

#include "core/data/views/transform.hpp"

namespace core {

struct Preview {
  std::string png;
  std::vector<int64_t> indices;  // of its rows
};

// One row for each of the first images of the first epoch: its centre, and then its views before `normalize`. Small
// views are enlarged. Images of more than 8 bits are stretched from black to white, row by row, and only the first
// three of many channels are shown. Throws as a Loader does.
Preview draw_preview(const Dataset& data, Settings settings, InputFormat format, int64_t images);

}  // namespace core

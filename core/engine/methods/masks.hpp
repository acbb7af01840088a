// Which patches a method hides, and what stands for them in a decoder.
#pragma once

#include "core/data/random.hpp"
#include "core/engine/nn/module.hpp"

namespace core {

struct PatchBlock {
  int64_t height;
  int64_t width;

  // Of about that area and ratio of height to width, within a square of `most` patches a side.
  static PatchBlock of(double area, double aspect, int64_t most);

  // Its patches, row by row, at a random place in a grid of that side.
  std::vector<int64_t> placed(int64_t side, Random& random) const;
};

// Exactly `count` of a grid's patches, in rising order. They come in rectangles, as in BEiT, as far as those fit.
std::vector<int64_t> blockwise_mask(int64_t side, int64_t count, Random& random);

// Takes the positions of hidden patches to the tokens that stand for them. Its parameter is `token`.
Layer decoder_mask(const Scope& scope, int64_t width);

}  // namespace core

#include "core/engine/methods/masks.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/engine/nn/layers.hpp"
#include "core/engine/nn/pass.hpp"

namespace core {
namespace {

class DecoderMask : public Module {
 public:
  DecoderMask(const Scope& scope, int64_t width)
      : Module(scope), token_(scope.registry.add_parameter(scope, "token", draw(scope, {width}, 0.02))) {}

 private:
  Tensor forward(const Tensor& positions, Pass& pass) const override { return positions + pass.use(token_); }

  Weight token_;
};

}  // namespace

PatchBlock PatchBlock::of(double area, double aspect, int64_t most) {
  return {std::clamp<int64_t>(std::llround(std::sqrt(area * aspect)), 1, most),
          std::clamp<int64_t>(std::llround(std::sqrt(area / aspect)), 1, most)};
}

std::vector<int64_t> PatchBlock::placed(int64_t side, Random& random) const {
  const int64_t top = random.below(side - height + 1);
  const int64_t left = random.below(side - width + 1);
  std::vector<int64_t> patches(height * width);
  for (int64_t i = 0; i < height * width; ++i) patches[i] = ((top + (i / width)) * side) + left + (i % width);
  return patches;
}

std::vector<int64_t> blockwise_mask(int64_t side, int64_t count, Random& random) {
  constexpr int64_t kLeastArea = 4;
  constexpr int kMostTries = 10;
  const double widest = std::log(1 / 0.3);
  std::set<int64_t> hidden;
  for (int tries = 0; tries < kMostTries && count - std::ssize(hidden) >= kLeastArea; ++tries) {
    const int64_t left = count - std::ssize(hidden);
    const double area = random.uniform(kLeastArea, static_cast<double>(left));
    std::vector<int64_t> patches =
        PatchBlock::of(area, std::exp(random.uniform(-widest, widest)), side).placed(side, random);
    std::erase_if(patches, [&](int64_t patch) { return hidden.contains(patch); });
    if (patches.empty() || std::ssize(patches) > left) continue;
    hidden.insert(patches.begin(), patches.end());
    tries = -1;
  }
  while (std::ssize(hidden) < count) hidden.insert(random.below(side * side));
  return {hidden.begin(), hidden.end()};
}

Layer decoder_mask(const Scope& scope, int64_t width) { return std::make_shared<DecoderMask>(scope, width); }

}  // namespace core

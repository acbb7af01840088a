// Blends each image of a view with the next one in the batch. An image keeps the larger share, so that its views still
// belong together.
#include <algorithm>
#include <random>

#include <sslrun/hook.hpp>

struct Mixup {
  double alpha{};
  sslrun::MutableTensors pixels;
  sslrun::Tensors seeds;

  // The other image's share: the smaller side of a draw from Beta(alpha, alpha).
  float share_for(int64_t seed) const {
    std::mt19937_64 random(static_cast<uint64_t>(seed));
    std::gamma_distribution<double> gamma(alpha);
    const double a = gamma(random);
    const double b = gamma(random);
    return a + b > 0 ? static_cast<float>(std::min(a, b) / (a + b)) : 0;
  }

  // The seeds come from the run's seed and the step, so a resumed run draws the same shares with no saved state.
  void on_pixels(const sslrun::Run& /*run*/) const {
    const std::span<const int64_t> seed = seeds.one().ints();
    for (const sslrun::MutableTensor& view : pixels.edit()) {
      const std::span<float> mixed = view.mutable_floats();
      const std::vector<float> plain(mixed.begin(), mixed.end());
      const size_t size = plain.size() / seed.size();
      for (size_t image = 0; image < seed.size(); ++image) {
        const float share = share_for(seed[image]);
        for (size_t i = image * size; i < (image + 1) * size; ++i)
          mixed[i] = std::lerp(plain[i], plain[(i + size) % plain.size()], share);
      }
    }
  }
};

SSLRUN_HOOK(Mixup, "mixup", "1.0.0", "Blends each image with another of its batch.",
            SSLRUN_OPTION(alpha, "0.4", "Higher values mix more.").min("0.001").max("1000"),
            SSLRUN_OPTION(pixels, "pixels.view0", "The views to mix."),
            SSLRUN_OPTION(seeds, "samples.seed", "A random number for each image."), SSLRUN_ON(on_pixels))

#include "core/train/eval_pictures.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/data/batch.hpp"

namespace core {
namespace {

constexpr int64_t kPicturedImages = 6;
constexpr int64_t kTilePixels = 112;
constexpr int64_t kMapTiles = 16;  // along a side
constexpr int64_t kMapTilePixels = 40;

// Square tiles in colour.
class Mosaic {
 public:
  Mosaic(int64_t rows, int64_t columns, int64_t tile)
      : columns_(columns), tile_(tile), values_(rows * columns * tile * tile * 3) {}

  // `colour` takes a pixel's row and column in the tile, and a channel.
  void paint(int64_t row, int64_t column, const std::function<float(int64_t, int64_t, int64_t)>& colour) {
    for (int64_t y = 0; y < tile_; ++y) {
      float* line = &values_[((((row * tile_) + y) * columns_) + column) * tile_ * 3];
      for (int64_t i = 0; i < 3 * tile_; ++i) line[i] = colour(y, i / 3, i % 3);
    }
  }

  void paint_image(int64_t row, int64_t column, const Plan& plan, int64_t index) {
    const int64_t channels = plan.format.channels;
    const std::vector<float> pixels = eval_views(plan, {index}, {tile_, channels});
    const auto [least, most] = std::ranges::minmax(pixels);
    paint(row, column, [&, black = least, white = most](int64_t y, int64_t x, int64_t channel) {
      return (pixels[(((y * tile_) + x) * channels) + (channels >= 3 ? channel : 0)] - black) / (white - black);
    });
  }

  MediaItem item() const {
    const int64_t width = columns_ * tile_;
    return picture_item(values_, std::ssize(values_) / 3 / width, width);
  }

  // As the evaluation makes them. One that has gone bad since is all zeros.
  static std::vector<float> eval_views(const Plan& plan, const std::vector<int64_t>& indices, InputFormat format) {
    const ViewTransform transform = ViewTransform::for_eval(plan.settings, format, false);
    std::vector<float> pixels(indices.size() * format.floats());
    char* const output = reinterpret_cast<char*>(pixels.data());
    for (int64_t row = 0; row < std::ssize(indices); ++row) {
      try {
        make_views(*plan.eval_test, indices[row], {&transform, 1}, {}, {&output, 1}, row);
      } catch (const BadImage&) {
        std::fill_n(&pixels[row * format.floats()], format.floats(), 0);
      }
    }
    return pixels;
  }

 private:
  int64_t columns_;
  int64_t tile_;
  std::vector<float> values_;
};

// The images above, and below each a colour for each of its patches.
MediaItem under_images(const Plan& plan, const std::vector<int64_t>& indices, const PatchFeatures& patches,
                       const std::function<float(int64_t patch, int64_t channel)>& colour) {
  Mosaic mosaic(2, std::ssize(indices), kTilePixels);
  for (int64_t image = 0; image < std::ssize(indices); ++image) {
    mosaic.paint_image(0, image, plan, indices[image]);
    mosaic.paint(1, image, [&](int64_t y, int64_t x, int64_t channel) {
      const int64_t row = (image * patches.rows) + (y * patches.rows / kTilePixels);
      return colour((row * patches.columns) + (x * patches.columns / kTilePixels), channel);
    });
  }
  return mosaic.item();
}

// Three components of all these images' patches, whitened, are red, green and blue.
MediaItem patch_pca(Engine& engine, const Plan& plan, const std::vector<int64_t>& indices, PatchFeatures& patches) {
  const int64_t count = std::ssize(indices) * patches.rows * patches.columns;
  const std::vector<float> places = engine.principal_components(
      TensorView::row_major(patches.values.data(), Element::kFloat32, {count, engine.feature_size()}), 3);
  std::array<float, 3> variances{};
  for (size_t i = 0; i < places.size(); ++i) variances.at(i % 3) += places[i] * places[i] / static_cast<float>(count);
  return under_images(plan, indices, patches, [&](int64_t patch, int64_t channel) {
    return 1 / (1 + std::exp(-2 * places[(3 * patch) + channel] / std::sqrt(variances.at(channel))));
  });
}

MediaItem attention_maps(const Plan& plan, const std::vector<int64_t>& indices, const PatchFeatures& patches) {
  const int64_t each = patches.rows * patches.columns;
  std::vector<float> peaks(indices.size());
  for (size_t i = 0; i < patches.attention.size(); ++i)
    peaks[i / each] = std::max(peaks[i / each], patches.attention[i]);
  return under_images(plan, indices, patches, [&](int64_t patch, int64_t channel) {
    return (3 * patches.attention[patch] / peaks[patch / each]) -
           static_cast<float>(channel);  // black, red, yellow, white
  });
}

// The first component orders the columns, and the second the images within each, so that none hides another.
MediaItem feature_map(Engine& engine, const Plan& plan, const EvalFeatures& scored) {
  const int64_t side = std::min(kMapTiles, static_cast<int64_t>(std::sqrt(scored.indices.size())));
  std::vector<int64_t> indices;
  std::vector<float> rows;
  for (int64_t i = 0; i < side * side; ++i) {
    const int64_t row = i * std::ssize(scored.indices) / (side * side);
    indices.push_back(scored.indices[row]);
    rows.insert(rows.end(), scored.values.begin() + (row * scored.width),
                scored.values.begin() + ((row + 1) * scored.width));
  }
  const std::vector<float> places = engine.principal_components(
      TensorView::row_major(rows.data(), Element::kFloat32, {side * side, scored.width}), 2);
  std::vector<int64_t> order(side * side);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int64_t i) { return places[2 * i]; });
  Mosaic mosaic(side, side, kMapTilePixels);
  for (int64_t column = 0; column < side; ++column) {
    const std::span<int64_t> members = std::span(order).subspan(column * side, side);
    std::ranges::stable_sort(members, {}, [&](int64_t i) { return places[(2 * i) + 1]; });
    for (int64_t row = 0; row < side; ++row) mosaic.paint_image(row, column, plan, indices[members[row]]);
  }
  return mosaic.item();
}

}  // namespace

std::map<std::string, MediaItem> draw_eval_pictures(Engine& engine, const Plan& plan, EvalFeatures& scored) {
  if (!is_finite(scored.view().features)) return {};
  std::vector<int64_t> indices(std::min(kPicturedImages, std::ssize(scored.indices)));
  for (size_t i = 0; i < indices.size(); ++i) indices[i] = scored.indices[i * scored.indices.size() / indices.size()];
  std::vector<float> pixels = Mosaic::eval_views(plan, indices, plan.format);
  const TensorView images = as_images(pixels.data(), std::ssize(indices), plan.format);
  PatchFeatures patches =
      plan.settings.eval.from_teacher ? engine.embed_patches_with_teacher(images) : engine.embed_patches(images, true);
  std::map<std::string, MediaItem> pictures = {{"feature_map", feature_map(engine, plan, scored)}};
  if (patches.rows == 0 || !std::ranges::all_of(patches.values, [](float value) { return std::isfinite(value); }))
    return pictures;
  pictures.emplace("patch_pca", patch_pca(engine, plan, indices, patches));
  if (!patches.attention.empty()) pictures.emplace("attention", attention_maps(plan, indices, patches));
  return pictures;
}

}  // namespace core

#include "core/data/rewriter.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/data/codecs/jpeg_writer.hpp"
#include "core/data/codecs/png.hpp"
#include "core/data/codecs/reader.hpp"
#include "core/data/views/resize.hpp"

namespace core {
namespace {

constexpr int64_t kRowsPerRewritingThread = 4;
constexpr int64_t kLeastResizeAfterDecoding = 2;

bool is_lossy(std::string_view format) {
  return format == "JPEG" || format == "WebP" || format == "HEIC" || format == "AVIF";
}

}  // namespace

bool has_rules_to_apply(const Dataset& data) {
  return data.rules() != PixelRules{.decodes_fast = data.rules().decodes_fast};
}

Rewriter::Rewriter(const Dataset& data, std::vector<int64_t> indices, const Rewriting& how)
    : data_(data),
      indices_(std::move(indices)),
      how_(how),
      prefetcher_({[this](size_t slot) { return schedule(slots_.at(slot)); },
                   [this](size_t slot, int64_t row) { make(slots_.at(slot)[row]); }},
                  how.threads - 1) {}

StoredImage Rewriter::next() {
  if (ready_.empty()) ready_ = slots_.at(prefetcher_.next());
  const Row& row = ready_.front();
  ready_ = ready_.subspan(1);
  return {row.bytes, row.shape};
}

int64_t Rewriter::schedule(std::vector<Row>& rows) {
  rows.clear();
  while (std::ssize(rows) < kRowsPerRewritingThread * how_.threads && scheduled_ < indices_.size())
    rows.push_back({indices_[scheduled_++]});
  return std::ssize(rows);
}

void Rewriter::make(Row& row) const {
  thread_local DecodeBuffers buffers;
  thread_local Buffer resized_memory;
  try {
    const StoredImage stored = data_.read(row.index, buffers.stored);
    ImageReader reader(stored);
    const ImageShape from = reader.shape();
    const ImageShape to = with_shorter_side(from, how_.shorter_side);
    if (to == from && !stored.tile && !has_rules_to_apply(data_)) {
      row = {row.index, std::string(stored.bytes), stored.shape};
      return;
    }
    const int64_t shrink = std::max<int64_t>(1, from.height / (kLeastResizeAfterDecoding * to.height));
    const ImageRegion region = reader.read({0, 0, from.width, from.height}, shrink, buffers);
    const Image image = to == from ? region.image : resized(region, from, to, resized_memory);
    if (stored.is_file() && to.depth == Depth::kU8 && (to.channels == 1 || to.channels == 3)) {
      row.bytes = is_lossy(reader.format()) ? encode_jpeg(image, how_.quality) : encode_png(image);
    } else {
      row = {row.index, std::string(static_cast<const char*>(image.pixels), to.bytes()), to};
    }
  } catch (const BadImage& bad) {
    throw FileError(fmt::format("{} {}", data_.place(row.index), bad.what()));
  }
}

}  // namespace core

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "core/data/codecs/decoder.hpp"
#include "core/data/codecs/npy_array.hpp"
#include "core/data/codecs/pixel_edits.hpp"
#include "core/data/codecs/tiff_samples.hpp"

namespace core {
namespace {

// The two sides of a square image are equal. If that does not tell, the channels are the shorter end.
bool has_channels_first(const std::vector<int64_t>& extents) {
  if ((extents[1] == extents[2]) != (extents[2] == extents[3]) && std::min(extents[1], extents[3]) > 4)
    return extents[2] == extents[3];
  return extents[1] < extents[3];
}

Depth depth_of_items(const NpyArray& array) {
  if (array.kind == 'b') return Depth::kU8;
  return array.kind == 'u' && array.item_bytes <= 2 ? static_cast<Depth>(array.item_bytes) : Depth::kF32;
}

NpyArray array_of_one_image(std::string_view bytes) {
  NpyArray array = parse_npy(bytes);
  const size_t axes = array.extents.size();
  if (axes == 4 && array.extents[0] == 1) return array;
  if (axes != 2 && axes != 3) {
    throw BadImage(fmt::format(
        "is an array of the shape {}, expected one image of 2 or 3 axes (to use an array of many, name that file)",
        array.extents));
  }
  array.extents.insert(array.extents.begin(), 1);
  array.strides.insert(array.strides.begin(), 0);
  return array;
}

class NpyFile : public Decoder {
 public:
  explicit NpyFile(std::string_view bytes) : images_(array_of_one_image(bytes)) { shape = images_.shape(); }

  ImageRegion decode(const Box& wanted, int64_t /*shrink*/, Buffer& buffer) override {
    return images_.read(0, wanted, buffer);
  }

  Box block() const override { return {0, 0, 1, 1}; }
  ImageRegion decode_part(const Box& wanted, Buffer& buffer) override { return decode(wanted, 1, buffer); }

 private:
  NpyImages images_;
};

}  // namespace

NpyImages::NpyImages(NpyArray array) : array_(std::move(array)) {
  std::vector<int64_t>& extents = array_.extents;
  std::vector<int64_t>& strides = array_.strides;
  if (extents.size() == 3) {
    extents.push_back(1);
    strides.push_back(array_.item_bytes);
  } else if (has_channels_first(extents)) {
    std::rotate(extents.begin() + 1, extents.begin() + 2, extents.end());
    std::rotate(strides.begin() + 1, strides.begin() + 2, strides.end());
  }
  shape_ = {extents[1], extents[2], extents[3], depth_of_items(array_)};
  const std::string type = array_.type_name();
  is_ready_ = (type == "uint8" || type == "uint16" || type == "float32") && !array_.is_big_endian &&
              strides[1] == shape_.row_bytes() && strides[2] == shape_.pixel_bytes() &&
              strides[3] == array_.item_bytes &&
              reinterpret_cast<uintptr_t>(array_.values.data()) % array_.item_bytes == 0;
}

ImageRegion NpyImages::read(int64_t index, const Box& wanted, Buffer& buffer) const {
  const char* const image = array_.values.data() + (index * array_.strides[0]);
  if (is_ready_) {
    return {{image + (wanted.top * shape_.row_bytes()), {wanted.height, shape_.width, shape_.channels, shape_.depth}},
            0,
            wanted.top};
  }
  const ImageShape part{wanted.height, wanted.width, shape_.channels, shape_.depth};
  char* const pixels = buffer.hold(part.bytes());
  convert(image + (wanted.top * array_.strides[1]) + (wanted.left * array_.strides[2]), part, pixels);
  return {{pixels, part}, wanted.left, wanted.top};
}

template <class Stored, class Convert>
void NpyImages::gather(const char* corner, const ImageShape& part, char* out, const Convert& convert) const {
  const auto [down, across, deep] = std::tuple(array_.strides[1], array_.strides[2], array_.strides[3]);
  const ImageShape shape = part;
  const bool swaps = array_.is_big_endian;
  auto* next = reinterpret_cast<decltype(convert(Stored{}))*>(out);
  for (int64_t y = 0; y < shape.height; ++y) {
    for (int64_t x = 0; x < shape.width; ++x) {
      for (int64_t channel = 0; channel < shape.channels; ++channel) {
        std::array<char, sizeof(Stored)> item{};
        std::memcpy(item.data(), corner + (y * down) + (x * across) + (channel * deep), item.size());
        if (swaps) std::ranges::reverse(item);
        *next++ = convert(std::bit_cast<Stored>(item));
      }
    }
  }
}

void NpyImages::convert(const char* corner, const ImageShape& part, char* out) const {
  const auto same = [](auto value) { return value; };
  const auto as_float = [](auto value) { return static_cast<float>(value); };
  const int64_t bytes = array_.item_bytes;
  if (array_.kind == 'b') {
    gather<uint8_t>(corner, part, out, [](uint8_t value) -> uint8_t { return value != 0 ? 255 : 0; });
  } else if (array_.kind == 'f') {
    if (bytes == 2) gather<uint16_t>(corner, part, out, half_as_float);
    if (bytes == 4) gather<float>(corner, part, out, same);
    if (bytes == 8) gather<double>(corner, part, out, nearest_float);
  } else if (array_.kind == 'u') {
    if (bytes == 1) gather<uint8_t>(corner, part, out, same);
    if (bytes == 2) gather<uint16_t>(corner, part, out, same);
    if (bytes == 4) gather<uint32_t>(corner, part, out, as_float);
    if (bytes == 8) gather<uint64_t>(corner, part, out, as_float);
  } else {
    if (bytes == 1) gather<int8_t>(corner, part, out, as_float);
    if (bytes == 2) gather<int16_t>(corner, part, out, as_float);
    if (bytes == 4) gather<int32_t>(corner, part, out, as_float);
    if (bytes == 8) gather<int64_t>(corner, part, out, as_float);
  }
}

std::unique_ptr<Decoder> open_npy(std::string_view bytes) { return std::make_unique<NpyFile>(bytes); }

}  // namespace core

// Pixels in memory, and the limits on them.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace core {

constexpr int64_t kMaxPixels = int64_t{1} << 28;
constexpr int64_t kMaxChannels = 1024;
constexpr int64_t kMaxImageBytes = int64_t{1} << 31;  // of one image, in its file and decoded

// The type of one channel of one pixel. Each has its size in bytes as its value.
enum class Depth { kU8 = 1, kU16 = 2, kF32 = 4 };

std::string_view name_of(Depth depth);

// The value that stands for white. Floats are taken as they are.
constexpr float white_of(Depth depth) { return depth == Depth::kU8 ? 255 : depth == Depth::kU16 ? 65535 : 1; }

// Calls `visit` with a zero of the C++ type.
template <class Visit>
decltype(auto) with_type_of(Depth depth, const Visit& visit) {
  return depth == Depth::kU8 ? visit(uint8_t{}) : depth == Depth::kU16 ? visit(uint16_t{}) : visit(float{});
}

struct ImageShape {
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  Depth depth = Depth::kU8;

  int64_t values() const { return height * width * channels; }
  int64_t pixel_bytes() const { return channels * static_cast<int64_t>(depth); }
  int64_t row_bytes() const { return width * pixel_bytes(); }
  int64_t bytes() const { return height * row_bytes(); }
  bool operator==(const ImageShape&) const = default;
};

struct Image {
  const void* pixels = nullptr;  // [height, width, channels]
  ImageShape shape;
};

struct Box {
  int64_t left = 0;
  int64_t top = 0;
  int64_t width = 0;
  int64_t height = 0;

  int64_t right() const { return left + width; }
  int64_t bottom() const { return top + height; }
  bool operator==(const Box&) const = default;
};

// A part of an image, perhaps at a lower resolution.
struct ImageRegion {
  Image image;
  int64_t left = 0;  // of its corner, in pixels of the whole image
  int64_t top = 0;
  int64_t shrink = 1;  // each of its pixels stands for so many squared
};

// One image cannot be used. It reads on from the image's name: "is empty", "is cut off".
struct BadImage : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Throws BadImage unless the shape is within the limits, whatever its numbers.
void check_limits(const ImageShape& shape);

// Memory that is used over and over. It is aligned for any vector, and pages that are never written cost nothing.
class Buffer {
 public:
  // What it held is lost.
  template <class T = char>
  T* hold(int64_t count) {
    return static_cast<T*>(hold_bytes(static_cast<size_t>(count) * sizeof(T)));
  }

  bool starts_at(const void* address) const { return address == memory_.get(); }

 private:
  struct Free {
    void operator()(void* memory) const;
  };

  void* hold_bytes(size_t bytes);

  std::unique_ptr<void, Free> memory_;
  size_t capacity_ = 0;
};

// The stored values that stand for black and for white.
struct ValueRange {
  double low = 0;
  double high = 1;

  bool operator==(const ValueRange&) const = default;
};

// How to read what an image leaves open. Each member is a key under `data`, and is empty unless that key is set.
struct PixelRules {
  enum class Alpha { kWhite, kKeep, kDrop };
  enum class Pages { kFirst, kChannels };

  std::optional<Alpha> alpha{};
  std::optional<Pages> pages{};
  std::optional<bool> applies_tiff_scale{};
  std::optional<double> no_data{};  // in place of the value that a file declares
  std::optional<double> fill{};     // what that becomes
  bool keeps_no_data = false;
  std::optional<ValueRange> range{};  // of images with more than 8 bits
  std::vector<int64_t> bands{};       // from 0
  std::optional<ValueRange> percentiles{};
  bool clips_per_band = false;
  std::vector<ValueRange> windows{};
  bool uses_file_window = false;
  std::optional<double> asinh{};
  bool decodes_fast = false;

  // Whether values are changed in a way that no factor undoes. They then become floats.
  bool stretches() const { return percentiles || !windows.empty() || uses_file_window || asinh; }

  bool operator==(const PixelRules&) const = default;
};

// A part of an image that counts as an image of its own.
struct ImageTile {
  Box box;         // in the upright image
  uint64_t whole;  // the same for the tiles of one image, and for no others in this process
};

// An image as its source has it.
struct StoredImage {
  std::string_view bytes;  // a whole image file, or pixels
  ImageShape shape{};      // of the pixels; all zero for a file
  PixelRules rules{};
  std::optional<ImageTile> tile{};
  std::shared_ptr<const void> owner{};  // of the bytes, if that is neither the source nor the buffer

  bool is_file() const { return shape.channels == 0; }
};

}  // namespace core

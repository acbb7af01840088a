#include "core/data/image.hpp"

#include <fmt/format.h>

#include <new>

namespace core {
namespace {

constexpr std::align_val_t kAlignment{64};
constexpr size_t kMostIdleBytes = size_t{64} << 20;

}  // namespace

std::string_view name_of(Depth depth) { return depth == Depth::kU8 ? "u8" : depth == Depth::kU16 ? "u16" : "f32"; }

void check_limits(const ImageShape& shape) {
  if (shape.width < 1 || shape.height < 1 || shape.channels < 1) throw BadImage("has no pixels");
  if (shape.width > kMaxPixels / shape.height) {
    throw BadImage(fmt::format("has {}x{} pixels, past the limit of {}", shape.width, shape.height, kMaxPixels));
  }
  if (shape.channels > kMaxChannels) {
    throw BadImage(fmt::format("has {} channels, past the limit of {}", shape.channels, kMaxChannels));
  }
  if (shape.bytes() > kMaxImageBytes) {
    throw BadImage(fmt::format("decodes to {} bytes, past the limit of {}", shape.bytes(), kMaxImageBytes));
  }
}

void Buffer::Free::operator()(void* memory) const { operator delete(memory, kAlignment); }

void* Buffer::hold_bytes(size_t bytes) {
  // One giant image must not leave every worker that met it with a giant buffer.
  if (!memory_ || bytes > capacity_ || capacity_ - bytes > kMostIdleBytes) {
    memory_.reset();
    memory_.reset(operator new(bytes, kAlignment));
    capacity_ = bytes;
  }
  return memory_.get();
}

}  // namespace core

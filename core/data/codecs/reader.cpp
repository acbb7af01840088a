#include "core/data/codecs/reader.hpp"

#include "core/data/codecs/decoder.hpp"

namespace core {

ImageReader::ImageReader(const Stored& stored) : bytes_(stored.bytes), shape_(stored.shape) { check_limits(shape_); }

ImageReader::~ImageReader() = default;

Patch ImageReader::read(const Box& /*wanted*/, int64_t /*shrink*/, ReadingRoom& /*room*/) {
  return {{bytes_.data(), shape_}};
}

}  // namespace core

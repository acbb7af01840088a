#include <webp/decode.h>
#include <webp/demux.h>

#include "core/data/bytes.hpp"
#include "core/data/codecs/decoder.hpp"

namespace core {
namespace {

constexpr const char* kUndecodable = "is a WebP that cannot be decoded";

// Of an animation, it gives the first frame.
class Webp : public Decoder {
 public:
  explicit Webp(std::string_view bytes) {
    if (!lies_within(bytes, 8, number_at<uint32_t>(bytes, 4))) throw BadImage(kCutOff);
    const WebPData file{reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
    const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> chunks(WebPDemux(&file), WebPDemuxDelete);
    WebPIterator first{};
    if (!chunks || WebPDemuxGetFrame(chunks.get(), 1, &first) == 0) throw BadImage(kUndecodable);
    frame_ = first.fragment;
    has_alpha = first.has_alpha != 0;
    shape = {first.height, first.width, 3};
    if (WebPChunkIterator exif{}; WebPDemuxGetChunk(chunks.get(), "EXIF", 1, &exif) != 0)
      orientation = exif_orientation({reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size});
  }

  ImageRegion decode(const Box& /*wanted*/, int64_t /*shrink*/, Buffer& buffer) override {
    const int64_t stride = shape_with_alpha().row_bytes();
    auto* const pixels = buffer.hold<uint8_t>(shape.height * stride);
    const auto decode_into = has_alpha ? WebPDecodeRGBAInto : WebPDecodeRGBInto;
    if (decode_into(frame_.bytes, frame_.size, pixels, static_cast<size_t>(shape.height * stride),
                    static_cast<int>(stride)) == nullptr)
      throw BadImage(kUndecodable);
    return {{pixels, shape_with_alpha()}};
  }

 private:
  WebPData frame_{};
};

}  // namespace

std::unique_ptr<Decoder> open_webp(std::string_view bytes) { return std::make_unique<Webp>(bytes); }

}  // namespace core

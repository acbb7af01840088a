#include "core/data/modules/codestream.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/data/bytes.hpp"
#include "core/data/modules/boxes.hpp"
#include "core/data/modules/module.hpp"

namespace core {
namespace {

constexpr std::string_view kStartAndSize = "\xff\x4f\xff\x51";

// OpenJPEG allocates for each component of each tile as it reads the header. And it would notice a missing end only
// where that lies in the area to decode.
void check_size_and_end(std::string_view stream) {
  constexpr int64_t kMostTileComponents = 1 << 18;
  if (stream.rfind("\xff\xd9") == std::string_view::npos) throw BadImage(kCutOff);
  if (!stream.starts_with(kStartAndSize)) return;
  const auto field = [&](uint64_t at) -> int64_t { return number_at<uint32_t>(stream, at, true); };
  const ImageShape shape{field(12) - field(20), field(8) - field(16), number_at<uint16_t>(stream, 40, true)};
  check_limits({std::min(shape.height, field(28)), std::min(shape.width, field(24)), shape.channels});
  if (std::max(field(8), field(12)) >= kMaxImageBytes) check_limits(shape);
  const auto tiles_along = [](int64_t length, int64_t tile) {
    return (length + tile - 1) / std::max<int64_t>(1, tile);
  };
  const int64_t parts = tiles_along(shape.width, field(24)) * tiles_along(shape.height, field(28)) * shape.channels;
  if (parts > kMostTileComponents)
    throw BadImage(fmt::format("has {} tiles in all its channels, past the limit of {}", parts, kMostTileComponents));
}

}  // namespace

Codestream::Codestream(std::string_view bytes) : bytes_(bytes), is_bare_(bytes.starts_with(kStartAndSize)) {
  check_size_and_end(is_bare_ ? bytes : find_box(bytes, "jp2c"));
  open_stream();
  codec_.reset(opj_create_decompress(is_bare_ ? OPJ_CODEC_J2K : OPJ_CODEC_JP2));
  if (!codec_) throw std::bad_alloc();
  const auto keep_first = [](const char* text, void* self) {
    std::string& complaint = static_cast<Codestream*>(self)->complaint_;
    if (complaint.empty()) complaint = text;
  };
  opj_set_error_handler(codec_.get(), keep_first, this);
  opj_dparameters_t parameters{};
  opj_set_default_decoder_parameters(&parameters);
  check(opj_setup_decoder(codec_.get(), &parameters));
  check(opj_decoder_set_strict_mode(codec_.get(), OPJ_TRUE));
  opj_codec_set_threads(codec_.get(), 0);  // whatever OPJ_NUM_THREADS says
  opj_image_t* image = nullptr;
  const OPJ_BOOL is_read = opj_read_header(stream_.get(), codec_.get(), &image);
  image_.reset(image);
  check(is_read);
}

void Codestream::open_stream() {
  constexpr size_t kBufferBytes = 64 << 10;
  stream_.reset(opj_stream_create(kBufferBytes, OPJ_TRUE));
  if (!stream_) throw std::bad_alloc();
  opj_stream_set_user_data(stream_.get(), this, nullptr);
  opj_stream_set_user_data_length(stream_.get(), bytes_.size());
  opj_stream_set_read_function(stream_.get(), [](void* out, OPJ_SIZE_T count, void* self) -> OPJ_SIZE_T {
    Codestream& file = *static_cast<Codestream*>(self);
    if (file.at_ >= file.bytes_.size()) return static_cast<OPJ_SIZE_T>(-1);
    const size_t copied = file.bytes_.copy(static_cast<char*>(out), count, file.at_);
    file.at_ += copied;
    return copied;
  });
  opj_stream_set_skip_function(stream_.get(), [](OPJ_OFF_T count, void* self) {
    static_cast<Codestream*>(self)->at_ += static_cast<size_t>(count);
    return count;
  });
  opj_stream_set_seek_function(stream_.get(), [](OPJ_OFF_T at, void* self) -> OPJ_BOOL {
    static_cast<Codestream*>(self)->at_ = static_cast<size_t>(at);
    return OPJ_TRUE;
  });
}

void Codestream::check(OPJ_BOOL is_done) const {
  if (is_done == OPJ_FALSE) fail_to_decode("a JPEG 2000", complaint_.empty() ? "it is damaged" : complaint_);
}

std::string_view Codestream::header_box(std::string_view type) const {
  return is_bare_ ? std::string_view() : find_box(find_box(bytes_, "jp2h"), type);
}

int Codestream::most_halvings() const {
  opj_codestream_info_v2_t* info = opj_get_cstr_info(codec_.get());
  if (info == nullptr) return 0;
  const opj_tccp_info_t* const components = info->m_default_tile_info.tccp_info;
  OPJ_UINT32 resolutions = components != nullptr ? OPJ_J2K_MAXRLVLS : 1;
  for (OPJ_UINT32 i = 0; components != nullptr && i < info->nbcomps; ++i)
    resolutions = std::min(resolutions, components[i].numresolutions);
  opj_destroy_cstr_info(&info);
  return std::max(0, static_cast<int>(resolutions) - 1);
}

void Codestream::decode(const Box& area, int halvings) {
  if (halvings > 0) check(opj_set_decoded_resolution_factor(codec_.get(), static_cast<OPJ_UINT32>(halvings)));
  check(opj_set_decode_area(codec_.get(), image_.get(), static_cast<OPJ_INT32>(area.left),
                            static_cast<OPJ_INT32>(area.top), static_cast<OPJ_INT32>(area.right()),
                            static_cast<OPJ_INT32>(area.bottom())));
  check(opj_decode(codec_.get(), stream_.get(), image_.get()));
  const auto has_samples = [](const opj_image_comp_t& each) {
    return each.data != nullptr && each.w > 0 && each.h > 0;
  };
  check(std::all_of(image_->comps, image_->comps + image_->numcomps, has_samples) ? OPJ_TRUE : OPJ_FALSE);
}

}  // namespace core

#include <algorithm>
#include <array>
#include <bit>
#include <csetjmp>
#include <cstdio>

#include "core/data/codecs/decoder.hpp"
#include "core/data/codecs/jpeg_low_pass.hpp"

// It needs <cstdio> before it, and the next one needs it.
#include <jpeglib.h>
//
#include <jerror.h>

namespace core {
namespace {

constexpr int64_t kMostShrink = 8;
constexpr int kMaxScans = 500;  // each takes a pass over the image, and may be a few bytes long
constexpr std::string_view kEndOfImage = "\xff\xd9";

// Colour is interpolated between its samples, so the outermost columns of a region differ from the whole image's.
constexpr int64_t kMargin = 2;

class Jpeg : public Decoder {
 public:
  Jpeg() {
    state_.err = jpeg_std_error(&errors_);
    state_.client_data = this;
    errors_.error_exit = fail;
    errors_.emit_message = hear;
    progress_.progress_monitor = count_scans;
  }

  ~Jpeg() override { jpeg_destroy_decompress(&state_); }

  void read_header(std::string_view bytes) {
    guarded([&] {
      jpeg_create_decompress(&state_);
      jpeg_mem_src(&state_, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
      jpeg_save_markers(&state_, JPEG_APP0 + 1, 0xffff);
      jpeg_read_header(&state_, TRUE);
    });
    if (state_.num_components == 2 || state_.num_components > 4) throw BadImage("is a JPEG in no known colour space");
    if (state_.data_precision > 8)
      throw BadImage("is a JPEG of " + std::to_string(state_.data_precision) + " bits, expected 8");
    shape = {state_.image_height, state_.image_width, state_.num_components == 1 ? 1 : 3};
    for (auto* marker = state_.marker_list; marker != nullptr && orientation == 1; marker = marker->next)
      orientation = exif_orientation({reinterpret_cast<const char*>(marker->data), marker->data_length});
    scans_ = bytes.substr(bytes.size() - std::min(bytes.size(), state_.src->bytes_in_buffer));
    has_end_ = scans_.rfind(kEndOfImage) != std::string_view::npos;
    if (!has_end_ && jpeg_has_multiple_scans(&state_) != 0) throw BadImage(kCutOff);
    if (state_.progressive_mode != 0) state_.progress = &progress_;
  }

  ImageRegion decode(const Box& wanted, int64_t most_shrink, Buffer& buffer) override {
    // Only the powers of two have vector code, and average whole pixels.
    const auto shrink = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::min(most_shrink, kMostShrink))));
    const bool is_low_pass = may_approximate && shrink > 1;
    if (is_low_pass && has_end_) {
      if (const auto region = decode_low_pass(state_, scans_, wanted, shrink, buffer)) return *region;
    }
    state_.buffered_image = is_low_pass && state_.progressive_mode != 0 ? TRUE : FALSE;
    state_.scale_num = 1;
    state_.scale_denom = static_cast<unsigned>(shrink);
    state_.out_color_space = state_.num_components == 4 ? JCS_CMYK : shape.channels == 3 ? JCS_RGB : JCS_GRAYSCALE;
    guarded([&] { jpeg_start_decompress(&state_); });
    if (state_.buffered_image != 0) guarded([&] { read_first_scans(shrink); });

    const auto rounded_up = [&](int64_t length) { return (length + shrink - 1) / shrink; };
    auto left = static_cast<JDIMENSION>(std::max<int64_t>(0, (wanted.left / shrink) - kMargin));
    auto width =
        static_cast<JDIMENSION>(std::min<int64_t>(state_.output_width, rounded_up(wanted.right()) + kMargin) - left);
    const int64_t top = wanted.top / shrink;
    // A file without its end marker is either cut off or whole but for that, and only its last row tells which.
    const int64_t bottom = has_end_ ? rounded_up(wanted.bottom()) : state_.output_height;
    guarded([&] {
      jpeg_crop_scanline(&state_, &left, &width);
      if (top > 0) jpeg_skip_scanlines(&state_, static_cast<JDIMENSION>(top));
    });

    const int64_t stride = int64_t{width} * state_.output_components;
    auto* const pixels = buffer.hold<uint8_t>((bottom - top) * stride);
    guarded([&] {
      std::array<JSAMPROW, 16> rows{};
      while (state_.output_scanline < bottom) {
        const int64_t count = std::min(std::ssize(rows), bottom - state_.output_scanline);
        for (int64_t i = 0; i < count; ++i) rows[i] = pixels + ((state_.output_scanline - top + i) * stride);
        jpeg_read_scanlines(&state_, rows.data(), static_cast<JDIMENSION>(count));
      }
    });
    if (state_.output_components == 4) inks_to_rgb(pixels, (bottom - top) * width);
    return {{pixels, {bottom - top, width, shape.channels}}, left * shrink, top * shrink, shrink};
  }

 private:
  // The later scans of a progressive file add fine detail, and the last bits of the rest.
  void read_first_scans(int64_t shrink) {
    for (int found = 0; found != JPEG_REACHED_EOI && !(found == JPEG_SCAN_COMPLETED && has_enough_for(shrink));) {
      found = jpeg_consume_input(&state_);
      count_scans(reinterpret_cast<j_common_ptr>(&state_));
    }
    state_.do_block_smoothing = FALSE;
    jpeg_start_output(&state_, state_.input_scan_number);
  }

  // A coefficient moves a pixel by about an eighth of its own error, and the errors of several add up.
  bool has_enough_for(int64_t shrink) const {
    const int64_t coarsest_step = 4 * shrink;
    for (int component = 0; component < state_.num_components; ++component) {
      const JQUANT_TBL* const steps = state_.comp_info[component].quant_table;
      for (int at = 0; at < coefficients_needed(shrink); ++at) {
        const int bits_to_come = state_.coef_bits[component][at];  // -1 before its first scan
        if (bits_to_come < 0 || steps == nullptr) return false;
        if (bits_to_come > 0 && steps->quantval[kZigzag[at]] << bits_to_come > coarsest_step) return false;
      }
    }
    return true;
  }

  // `step` must own nothing, since a failure jumps out of it.
  template <class Step>
  void guarded(const Step& step) {
    if (setjmp(way_out_) == 0) return step();
    if (is_cut_off_) throw BadImage(kCutOff);
    throw BadImage(std::string("is a JPEG that cannot be decoded: ") + message_.data());
  }

  static Jpeg& self(j_common_ptr state) { return *static_cast<Jpeg*>(state->client_data); }

  [[noreturn]] static void fail(j_common_ptr state) {
    state->err->format_message(state, self(state).message_.data());
    std::longjmp(self(state).way_out_, 1);
  }

  // The library only warns when it makes up pixels for data that is missing or damaged.
  static void hear(j_common_ptr state, int /*level*/) {
    const int code = state->err->msg_code;
    if (code == JWRN_JPEG_EOF) self(state).is_cut_off_ = true;
    if (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC) fail(state);
  }

  static void count_scans(j_common_ptr state) {
    Jpeg& jpeg = self(state);
    if (jpeg.state_.input_scan_number <= kMaxScans) return;
    std::snprintf(jpeg.message_.data(), jpeg.message_.size(), "it is past the limit of %d scans", kMaxScans);
    std::longjmp(jpeg.way_out_, 1);
  }

  // In place. Adobe's programs, and so nearly all files, store 255 for no ink.
  void inks_to_rgb(uint8_t* pixels, int64_t count) const {
    const int flip = state_.saw_Adobe_marker != 0 ? 0 : 255;
    for (int64_t i = 0; i < count; ++i) {
      const int paper = pixels[(4 * i) + 3] ^ flip;
      for (int64_t channel = 0; channel < 3; ++channel)
        pixels[(3 * i) + channel] = static_cast<uint8_t>((((pixels[(4 * i) + channel] ^ flip) * paper) + 127) / 255);
    }
  }

  jpeg_decompress_struct state_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf way_out_{};
  std::array<char, JMSG_LENGTH_MAX> message_{};
  std::string_view scans_;
  bool has_end_ = false;
  bool is_cut_off_ = false;
};

}  // namespace

std::unique_ptr<Decoder> open_jpeg(std::string_view bytes) {
  auto jpeg = std::make_unique<Jpeg>();
  jpeg->read_header(bytes);
  return jpeg;
}

}  // namespace core

#include "core/data/codecs/jpeg_writer.hpp"

#include <array>
#include <csetjmp>
#include <cstdio>

// It needs <cstdio> before it.
#include <jpeglib.h>

namespace core {
namespace {

class JpegWriter {
 public:
  JpegWriter() {
    state_.err = jpeg_std_error(&errors_);
    state_.client_data = this;
    errors_.error_exit = [](j_common_ptr state) {
      JpegWriter& self = *static_cast<JpegWriter*>(state->client_data);
      state->err->format_message(state, self.message_.data());
      std::longjmp(self.way_out_, 1);
    };
    // libjpeg's own way into memory loses track of its buffer if it fails.
    out_.init_destination = [](j_compress_ptr /*state*/) {};
    out_.term_destination = [](j_compress_ptr /*state*/) {};
    out_.empty_output_buffer = [](j_compress_ptr state) -> boolean {
      static_cast<JpegWriter*>(state->client_data)->grow();
      return TRUE;
    };
    grow();
  }

  JpegWriter(const JpegWriter&) = delete;
  JpegWriter& operator=(const JpegWriter&) = delete;
  ~JpegWriter() { jpeg_destroy_compress(&state_); }

  std::string write(const Image& image, int quality) {
    if (setjmp(way_out_) != 0) throw BadImage(std::string("cannot be written as a JPEG: ") + message_.data());
    jpeg_create_compress(&state_);
    state_.dest = &out_;
    state_.image_width = static_cast<JDIMENSION>(image.shape.width);
    state_.image_height = static_cast<JDIMENSION>(image.shape.height);
    state_.input_components = static_cast<int>(image.shape.channels);
    state_.in_color_space = image.shape.channels == 3 ? JCS_RGB : JCS_GRAYSCALE;
    jpeg_set_defaults(&state_);
    jpeg_set_quality(&state_, quality, TRUE);
    state_.optimize_coding = TRUE;
    jpeg_start_compress(&state_, TRUE);
    for (int64_t y = 0; y < image.shape.height; ++y) {
      JSAMPROW row = const_cast<JSAMPLE*>(static_cast<const JSAMPLE*>(image.pixels)) + (y * image.shape.row_bytes());
      jpeg_write_scanlines(&state_, &row, 1);
    }
    jpeg_finish_compress(&state_);
    return bytes_.substr(0, bytes_.size() - out_.free_in_buffer);
  }

 private:
  void grow() {
    const size_t full = bytes_.size();
    bytes_.resize((2 * full) + (64 << 10));
    out_.next_output_byte = reinterpret_cast<JOCTET*>(bytes_.data()) + full;
    out_.free_in_buffer = bytes_.size() - full;
  }

  jpeg_compress_struct state_{};
  jpeg_error_mgr errors_{};
  jpeg_destination_mgr out_{};
  std::jmp_buf way_out_{};
  std::array<char, JMSG_LENGTH_MAX> message_{};
  std::string bytes_;
};

}  // namespace

std::string encode_jpeg(const Image& image, int quality) { return JpegWriter().write(image, quality); }

}  // namespace core

// OpenJPEG on a JP2 file or a bare codestream in memory. All of it throws BadImage.
#pragma once

#include <openjpeg.h>

#include "core/data/image.hpp"

namespace core {

class Codestream {
 public:
  // Reads the header, and holds the size of its tiles to the limits.
  explicit Codestream(std::string_view bytes);
  Codestream(const Codestream&) = delete;
  Codestream& operator=(const Codestream&) = delete;

  // Its components have no samples before `decode`, which also applies a JP2's palette and its order of channels.
  const opj_image_t& image() const { return *image_; }

  // The content of the box of that type in a JP2's header, or nothing.
  std::string_view header_box(std::string_view type) const;

  // How often the resolution can be halved by leaving detail out.
  int most_halvings() const;

  // Once. An empty `area` is all of it.
  void decode(const Box& area = {}, int halvings = 0);

 private:
  void open_stream();
  void check(OPJ_BOOL is_done) const;

  std::string_view bytes_;
  bool is_bare_;
  size_t at_ = 0;
  std::string complaint_;
  std::unique_ptr<opj_stream_t, void (*)(opj_stream_t*)> stream_{nullptr, opj_stream_destroy};
  std::unique_ptr<opj_codec_t, void (*)(opj_codec_t*)> codec_{nullptr, opj_destroy_codec};
  std::unique_ptr<opj_image_t, void (*)(opj_image_t*)> image_{nullptr, opj_image_destroy};
};

}  // namespace core

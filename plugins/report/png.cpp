#include "png.hpp"

#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include <new>

// A hook in a pack may need no libpng.so, and Debian's libpng.a cannot be linked into a shared library.
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STB_IMAGE_WRITE_STATIC
#define STBI_WRITE_NO_STDIO
#include <stb_image_write.h>

std::string png_url(std::span<const uint8_t> pixels, int width, int height, int channels) {
  std::string png;
  const auto append = [](void* to, void* bytes, int size) {
    static_cast<std::string*>(to)->append(static_cast<const char*>(bytes), static_cast<size_t>(size));
  };
  if (stbi_write_png_to_func(append, &png, width, height, channels, pixels.data(), 0) == 0) throw std::bad_alloc();
  return png_url(png);
}

std::string png_url(const std::string& png) {
  namespace iterators = boost::archive::iterators;
  using Base64 = iterators::base64_from_binary<iterators::transform_width<const char*, 6, 8>>;
  const std::string digits(Base64(png.data()), Base64(png.data() + png.size()));
  return "data:image/png;base64," + digits + std::string((3 - png.size() % 3) % 3, '=');
}

// What each module of lib/sslrun/codecs defines. It is built with the program, so C++ objects and BadImage may cross.
#pragma once

#include "core/data/codecs/decoder.hpp"

namespace core {

// `kind` is such as "a GIF". A library's complaint may quote the file's damaged bytes, and run over several lines.
[[noreturn]] inline void fail_to_decode(std::string_view kind, std::string_view complaint) {
  std::string text = "is " + std::string(kind) + " that cannot be decoded: ";
  for (const char letter : complaint.substr(0, complaint.find('\n')))
    text += letter >= ' ' && letter <= '~' ? letter : '?';
  throw BadImage(text);
}

}  // namespace core

extern "C" __attribute__((visibility("default"))) core::OpenInModule sslrun_open_image;

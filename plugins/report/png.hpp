#pragma once

#include <cstdint>
#include <span>
#include <string>

// A data: URL of a PNG.
std::string png_url(const std::string& png);

// `pixels` are [height, width, channels], with 1 channel or 3.
std::string png_url(std::span<const uint8_t> pixels, int width, int height, int channels);

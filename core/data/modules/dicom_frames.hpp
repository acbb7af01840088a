// The numbers that the frames of a DICOM file store, however they are compressed. All of it throws BadImage.
#pragma once

#include "core/data/modules/dicom_file.hpp"

class DcmPixelSequence;

namespace core {

class DicomFrames {
 public:
  // Refuses all that the attributes show cannot be decoded.
  explicit DicomFrames(DcmDataset& attributes);

  // Writes the next frame as [height, width, samples]. Colour is RGB.
  void read_next(float* out);

  // The stored value that an attribute of 16 bits stands for, which has a sign if the pixels do.
  double as_stored(double word) const;

  double least() const;  // that can be stored
  double most() const;

  int64_t height = 0;
  int64_t width = 0;
  int64_t samples = 1;
  int64_t count = 1;
  int bits = 0;  // that are in use
  bool is_signed = false;
  bool is_float = false;
  std::string colours;  // the photometric interpretation

 private:
  int64_t values() const { return height * width * samples; }
  int64_t native_frame_bits() const;
  void check_layout() const;
  void check_compression();
  float value_of(uint32_t word, int used) const;
  void unpack(const uint8_t* bytes, bool is_planar, float* out) const;
  void read_native(float* out) const;
  void read_floats(float* out) const;
  std::string read_with_dcmtk(float* out);
  void read_jpeg2000(float* out);

  DcmDataset& attributes_;
  DcmElement* pixels_ = nullptr;
  DcmPixelSequence* fragments_ = nullptr;  // if they are compressed
  bool is_jpeg2000_ = false;
  int allocated_ = 0;  // bits for each sample
  int shift_ = 0;      // to the lowest bit in use
  int64_t frame_ = 0;
  Uint32 fragment_ = 1;  // at which that frame starts
};

}  // namespace core

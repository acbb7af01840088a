#include "core/data/modules/dicom_frames.hpp"

#include <dcmtk/dcmdata/dccodec.h>
#include <dcmtk/dcmdata/dcpixel.h>
#include <dcmtk/dcmdata/dcpixseq.h>
#include <dcmtk/dcmdata/dcpxitem.h>
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>

#include "core/data/codecs/decoder.hpp"
#include "core/data/modules/codestream.hpp"
#include "core/data/modules/ycbcr.hpp"

namespace core {

DicomFrames::DicomFrames(DcmDataset& attributes) : attributes_(attributes) {
  for (const DcmTagKey& tag : {DCM_PixelData, DCM_FloatPixelData, DCM_DoubleFloatPixelData}) {
    if (pixels_ == nullptr) attributes.findAndGetElement(tag, pixels_);
  }
  if (pixels_ == nullptr) {
    throw BadImage(attributes.tagExists(DCM_Rows) ? "is cut off before its pixels"
                                                  : "is a DICOM file without pixels, such as a report or a plan");
  }
  const auto whole = [&](const DcmTagKey& tag, double fallback) {
    return static_cast<int>(std::clamp(dicom_number(attributes, tag).value_or(fallback), 0.0, 1e9));
  };
  height = whole(DCM_Rows, 0);
  width = whole(DCM_Columns, 0);
  samples = whole(DCM_SamplesPerPixel, 1);
  count = std::max(1, whole(DCM_NumberOfFrames, 1));
  is_float = pixels_->getTag() != DCM_PixelData;
  allocated_ = !is_float ? whole(DCM_BitsAllocated, 0) : pixels_->getTag() == DCM_FloatPixelData ? 32 : 64;
  bits = is_float ? allocated_ : whole(DCM_BitsStored, allocated_);
  shift_ = std::clamp(whole(DCM_HighBit, 0) + 1 - bits, 0, std::max(0, allocated_ - bits));
  is_signed = whole(DCM_PixelRepresentation, 0) == 1;
  colours = dicom_text(attributes, DCM_PhotometricInterpretation);
  check_limits({height, width, samples});
  check_layout();
  check_compression();
}

void DicomFrames::check_layout() const {
  const bool is_known = allocated_ == 1 || allocated_ == 8 || allocated_ == 16 || allocated_ == 32 || is_float;
  if (!is_known || bits < 1 || bits > allocated_)
    throw BadImage(fmt::format("is a DICOM file of {} bits in {}, expected them in 1, 8, 16 or 32", bits, allocated_));
  const bool is_grey = colours.empty() || colours.starts_with("MONOCHROME") || colours == "PALETTE COLOR";
  const bool is_colour =
      colours == "RGB" || colours.starts_with("YBR_FULL") || colours == "YBR_ICT" || colours == "YBR_RCT";
  if ((is_grey && samples == 1) || (is_colour && samples == 3 && allocated_ > 1 && !is_float)) return;
  throw BadImage(fmt::format("is a DICOM file of {} samples a pixel in {}, expected grey, a palette, RGB or full YBR",
                             samples, colours.empty() ? "no colour space" : colours));
}

// Two neighbours in a row of YBR_FULL_422 share their colour.
int64_t DicomFrames::native_frame_bits() const {
  return (colours == "YBR_FULL_422" ? ((height * width) + 1) / 2 * 4 : values()) * allocated_;
}

void DicomFrames::check_compression() {
  const DcmXfer syntax(attributes_.getOriginalXfer());
  if (pixels_->ident() == EVR_PixelData)
    static_cast<DcmPixelData*>(pixels_)->getEncapsulatedRepresentation(syntax.getXfer(), nullptr, fragments_);
  if (fragments_ == nullptr) {
    if (int64_t{pixels_->getLength()} * 8 / native_frame_bits() < count) throw BadImage(kCutOff);
    return;
  }
  const std::string_view id = syntax.getXferID();
  is_jpeg2000_ = id.starts_with("1.2.840.10008.1.2.4.9") || id.starts_with("1.2.840.10008.1.2.4.20");
  if (!is_jpeg2000_ &&
      (allocated_ == 1 || !DcmCodecList::canChangeCoding(syntax.getXfer(), EXS_LittleEndianExplicit))) {
    throw BadImage(fmt::format("is a DICOM file in {}, expected no compression, RLE, JPEG, JPEG-LS or JPEG 2000",
                               syntax.getXferName()));
  }
  // Each codec has its own order. The decoders give the one that this asks for.
  attributes_.putAndInsertUint16(DCM_PlanarConfiguration, 0);
}

double DicomFrames::least() const { return is_signed ? -std::ldexp(1, bits - 1) : 0; }
double DicomFrames::most() const { return least() + std::ldexp(1, bits) - 1; }

double DicomFrames::as_stored(double word) const {
  const auto low = static_cast<uint16_t>(static_cast<int64_t>(std::clamp(word, -65536.0, 65536.0)));
  return is_signed ? static_cast<int16_t>(low) : low;
}

// The bits above those in use may hold anything, such as an overlay.
float DicomFrames::value_of(uint32_t word, int used) const {
  const int spare = 32 - used;
  word <<= spare;
  return is_signed ? static_cast<float>(static_cast<int32_t>(word) >> spare) : static_cast<float>(word >> spare);
}

void DicomFrames::unpack(const uint8_t* bytes, bool is_planar, float* out) const {
  static_assert(std::endian::native == std::endian::little);
  const bool is_shared = fragments_ == nullptr && colours == "YBR_FULL_422";
  // DCMTK has swapped the bytes of each 16 bits, which is half of the work for 32.
  const int turn = allocated_ == 32 && attributes_.getOriginalXfer() == EXS_BigEndianExplicit ? 16 : 0;
  const int64_t area = height * width;
  const auto unpack_as = [&]<class Word>(Word word) {
    for (int64_t i = 0; i < area; ++i) {
      for (int64_t sample = 0; sample < samples; ++sample) {
        const int64_t at = is_shared   ? (i / 2 * 4) + (sample == 0 ? i % 2 : sample + 1)
                           : is_planar ? (sample * area) + i
                                       : (i * samples) + sample;
        std::memcpy(&word, bytes + (at * sizeof word), sizeof word);
        *out++ = value_of(std::rotl(uint32_t{word}, turn) >> shift_, bits);
      }
    }
  };
  allocated_ == 8 ? unpack_as(uint8_t{}) : allocated_ == 16 ? unpack_as(uint16_t{}) : unpack_as(uint32_t{});
}

void DicomFrames::read_native(float* out) const {
  Uint8* bytes = nullptr;
  check_dicom(pixels_->getUint8Array(bytes));
  if (bytes == nullptr) throw BadImage(kCutOff);
  const int64_t first_bit = frame_ * native_frame_bits();
  if (allocated_ > 1)
    return unpack(bytes + (first_bit / 8), dicom_number(attributes_, DCM_PlanarConfiguration) == 1, out);
  for (int64_t bit = first_bit; bit < first_bit + values(); ++bit)
    *out++ = static_cast<float>((bytes[bit / 8] >> (bit % 8)) & 1);
}

void DicomFrames::read_floats(float* out) const {
  constexpr double kLargest = std::numeric_limits<float>::max();
  Float32* narrow = nullptr;
  Float64* wide = nullptr;
  check_dicom(allocated_ == 32 ? pixels_->getFloat32Array(narrow) : pixels_->getFloat64Array(wide));
  for (int64_t i = frame_ * values(); i < (frame_ + 1) * values(); ++i)
    *out++ = narrow != nullptr ? narrow[i] : static_cast<float>(std::clamp(wide[i], -kLargest, kLargest));
}

// Gives the colour space that the decoder has left the frame in.
std::string DicomFrames::read_with_dcmtk(float* out) {
  const int64_t size = values() * allocated_ / 8;
  std::vector<uint8_t> bytes(static_cast<size_t>(size + (size % 2)));
  OFString decoded;
  check_dicom(pixels_->getUncompressedFrame(&attributes_, static_cast<Uint32>(frame_), fragment_, bytes.data(),
                                            static_cast<Uint32>(bytes.size()), decoded));
  unpack(bytes.data(), false, out);
  return {decoded.data(), decoded.size()};
}

// DCMTK has no free decoder for it. A frame's fragments go on until one starts another codestream.
void DicomFrames::read_jpeg2000(float* out) {
  std::string bytes;
  for (DcmPixelItem* item = nullptr; fragments_->getItem(item, fragment_).good(); ++fragment_) {
    Uint8* start = nullptr;
    check_dicom(item->getUint8Array(start));
    const std::string_view part(reinterpret_cast<const char*>(start), start != nullptr ? item->getLength() : 0);
    if (count > 1 && bytes.size() >= 4 && part.starts_with(std::string_view(bytes).substr(0, 4))) break;
    bytes += part;
  }
  Codestream stream(bytes);
  const auto check_fits_header = [&] {
    const opj_image_t& image = stream.image();
    const auto fits = [&](const opj_image_comp_t& each) { return each.w == width && each.h == height; };
    if (image.numcomps != samples || !std::all_of(image.comps, image.comps + samples, fits))
      throw BadImage("is a DICOM file whose JPEG 2000 frame is not of the size that it declares");
  };
  check_fits_header();
  stream.decode();
  check_fits_header();
  for (int64_t sample = 0; sample < samples; ++sample) {
    // Writers often give the codestream no sign where the pixels have one.
    const opj_image_comp_t& component = stream.image().comps[sample];
    const int used = std::clamp(static_cast<int>(component.prec), 1, allocated_);
    for (int64_t i = 0; i < height * width; ++i)
      out[(i * samples) + sample] = value_of(static_cast<uint32_t>(component.data[i]), used);
  }
}

void DicomFrames::read_next(float* out) {
  std::string found = colours;
  if (is_float) {
    read_floats(out);
  } else if (fragments_ == nullptr) {
    read_native(out);
  } else if (is_jpeg2000_) {
    read_jpeg2000(out);
  } else {
    found = read_with_dcmtk(out);
  }
  ++frame_;
  if (samples != 3 || !found.starts_with("YBR_FULL")) return;
  for (int64_t i = 0; i < values(); i += 3) ycbcr_to_rgb(out + i, static_cast<float>(most()));
}

}  // namespace core

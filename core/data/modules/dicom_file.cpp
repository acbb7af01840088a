#include "core/data/modules/dicom_file.hpp"

#include <dcmtk/dcmdata/dcdicent.h>
#include <dcmtk/dcmdata/dcdict.h>
#include <dcmtk/dcmdata/dcistrmb.h>
#include <dcmtk/dcmdata/dcrledrg.h>
#include <dcmtk/dcmjpeg/djdecode.h>
#include <dcmtk/dcmjpls/djdecode.h>
#include <dcmtk/oflog/oflog.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/data/modules/module.hpp"

namespace core {
namespace {

// Many files leave each attribute's type to a dictionary. DCMTK reads its own from where it was built, which is not
// where an installed tree is. So these take its place, everywhere.
void define_attributes() {
  const std::vector<std::pair<DcmEVR, std::vector<DcmTagKey>>> by_type = {
      {EVR_UI, {DCM_TransferSyntaxUID, DCM_SOPClassUID}},
      {EVR_UL, {DCM_FileMetaInformationGroupLength}},
      {EVR_US,
       {DCM_SamplesPerPixel, DCM_PlanarConfiguration, DCM_Rows, DCM_Columns, DCM_BitsAllocated, DCM_BitsStored,
        DCM_HighBit, DCM_PixelRepresentation, DCM_PixelPaddingValue, DCM_PixelPaddingRangeLimit, DCM_LUTDescriptor,
        DCM_RedPaletteColorLookupTableDescriptor, DCM_GreenPaletteColorLookupTableDescriptor,
        DCM_BluePaletteColorLookupTableDescriptor}},
      {EVR_CS, {DCM_PhotometricInterpretation, DCM_VOILUTFunction}},
      {EVR_IS, {DCM_NumberOfFrames}},
      {EVR_DS, {DCM_WindowCenter, DCM_WindowWidth, DCM_RescaleIntercept, DCM_RescaleSlope}},
      {EVR_OW,
       {DCM_LUTData, DCM_RedPaletteColorLookupTableData, DCM_GreenPaletteColorLookupTableData,
        DCM_BluePaletteColorLookupTableData}},
      {EVR_SQ,
       {DCM_ModalityLUTSequence, DCM_SharedFunctionalGroupsSequence, DCM_PerFrameFunctionalGroupsSequence,
        DCM_PixelValueTransformationSequence, DCM_FrameVOILUTSequence}},
      {EVR_OF, {DCM_FloatPixelData}},
      {EVR_OD, {DCM_DoubleFloatPixelData}},
      {EVR_px, {DCM_PixelData}}};
  DcmDataDictionary& dictionary = dcmDataDict.wrlock();
  dictionary.reloadDictionaries(OFFalse, OFFalse);
  dictionary.loadDictionary("/dev/null");  // it counts as loaded only once it has read a file
  for (const auto& [type, tags] : by_type) {
    for (const DcmTagKey& tag : tags) {
      dictionary.addEntry(
          new DcmDictEntry(tag.getGroup(), tag.getElement(), type, "", 1, DcmVariableVM, "DICOM", OFFalse, nullptr));
    }
  }
  dcmDataDict.wrunlock();
}

bool set_up_dcmtk() {
  OFLog::getLogger("dcmtk").setLogLevel(OFLogger::OFF_LOG_LEVEL);
  define_attributes();
  dcmEnableUnknownVRConversion.set(OFTrue);
  DcmRLEDecoderRegistration::registerCodecs();
  DJDecoderRegistration::registerCodecs(EDC_photometricInterpretation, EUC_never, EPC_colorByPixel);
  DJLSDecoderRegistration::registerCodecs(EJLSUC_never, EJLSPC_colorByPixel);
  return true;
}

// DCMTK recurses for each sequence within a sequence, and inflates without end. This runs dry before either does harm.
class BoundedStream : public DcmInputBufferStream {
 public:
  offile_off_t avail() override {
    constexpr ptrdiff_t kMostStackBytes = 128 << 10;
    if (top_ - static_cast<const char*>(__builtin_frame_address(0)) > kMostStackBytes)
      excess = "has sequences within sequences past the limit of about a hundred levels";
    if (tell() > kMaxImageBytes) excess = "unpacks to more than the limit of 2 GiB";
    return excess != nullptr ? 0 : DcmInputBufferStream::avail();
  }

  const char* excess = nullptr;

 private:
  const char* top_ = static_cast<const char*>(__builtin_frame_address(0));
};

}  // namespace

DicomFile::DicomFile(std::string_view bytes) {
  BoundedStream stream;
  stream.setBuffer(bytes.data(), static_cast<offile_off_t>(bytes.size()));
  stream.setEos();
  file_.transferInit();
  const OFCondition result = file_.read(stream);
  file_.transferEnd();
  if (stream.excess != nullptr) throw BadImage(stream.excess);
  if (result == EC_StreamNotifyClient || result == EC_InvalidStream || result == EC_EndOfStream ||
      result == EC_SequDelimitationItemMissing)
    throw BadImage(kCutOff);
  check_dicom(result);
}

void prepare_dicom() { [[maybe_unused]] static const bool is_set_up = set_up_dcmtk(); }

DcmItem& DicomFile::group_of(int64_t frame, const DcmTagKey& kind) {
  for (const auto& [sequence, place] : {std::pair<DcmTagKey, int64_t>(DCM_PerFrameFunctionalGroupsSequence, frame),
                                        {DCM_SharedFunctionalGroupsSequence, 0}}) {
    DcmItem* groups = nullptr;
    DcmItem* group = nullptr;
    if (attributes().findAndGetSequenceItem(sequence, groups, place).good() &&
        groups->findAndGetSequenceItem(kind, group).good())
      return *group;
  }
  return attributes();
}

std::string dicom_text(DcmItem& item, const DcmTagKey& tag) {
  OFString text;
  item.findAndGetOFString(tag, text);
  std::string plain(text.data(), text.size());
  std::ranges::replace_if(plain, [](char letter) { return letter < ' ' || letter > '~'; }, '?');
  return plain;
}

std::optional<double> dicom_number(DcmItem& item, const DcmTagKey& tag, unsigned long position) {
  OFString text;
  item.findAndGetOFString(tag, text, position);
  const char* const start = text.c_str() + (text.c_str()[0] == '+' ? 1 : 0);
  double number = 0;
  const bool is_read = std::from_chars(start, text.c_str() + text.size(), number).ec == std::errc();
  return is_read && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

std::vector<uint16_t> dicom_words(DcmItem& item, const DcmTagKey& tag) {
  const Uint16* words = nullptr;
  unsigned long count = 0;
  if (item.findAndGetUint16Array(tag, words, &count).bad() || words == nullptr) return {};
  return {words, words + count};
}

void check_dicom(const OFCondition& result) {
  if (result.bad()) fail_to_decode("a DICOM file", result.text());
}

}  // namespace core

// DCMTK on bytes in memory. All of it throws BadImage.
#pragma once

#include <dcmtk/dcmdata/dcdeftag.h>
#include <dcmtk/dcmdata/dcfilefo.h>

#include <vector>

#include "core/data/image.hpp"

namespace core {

// It must come before the first DicomFile, and may come again.
void prepare_dicom();

// Only the attributes that dicom_file.cpp lists can be read from every file.
class DicomFile {
 public:
  explicit DicomFile(std::string_view bytes);

  DcmDataset& attributes() { return *file_.getDataset(); }

  // The item that has a frame's attributes of one kind: in the sequence `kind` of its own functional groups, or of the
  // shared ones, or else the whole data set.
  DcmItem& group_of(int64_t frame, const DcmTagKey& kind);

 private:
  DcmFileFormat file_;
};

// One of the attribute's values, whether it is text or binary. Nothing if it is absent, empty or not finite.
std::optional<double> dicom_number(DcmItem& item, const DcmTagKey& tag, unsigned long position = 0);

// Its first value in plain ASCII, or empty.
std::string dicom_text(DcmItem& item, const DcmTagKey& tag);

// Empty if it is absent.
std::vector<uint16_t> dicom_words(DcmItem& item, const DcmTagKey& tag);

void check_dicom(const OFCondition& result);

}  // namespace core

// The WebDataset convention: neighbouring members whose names agree up to the first dot of their last part, or up to
// the last, are one sample. Its first image is used, and another of its members holds its label.
#pragma once

#include "core/data/sources/format_choice.hpp"
#include "core/data/sources/shard_index.hpp"
#include "core/data/sources/tar.hpp"

namespace core {

constexpr const char* kFurtherImage = "further image of a sample";

// The notes of an index. Each is there if it applies, with an example.
constexpr const char* kFirstFurtherImage = "further image";
constexpr const char* kStrayLabel = "stray label";
constexpr const char* kOtherLabelMember = "other label member";

struct SampleRules {
  // From data.sample_name and data.label_member. Refuses a value of the latter that means nothing.
  explicit SampleRules(const Options& options);

  // Why an image has no label, read on from its name.
  std::string lacks() const;

  // All that they say, in a line.
  std::string described() const;

  FormatChoice formats;
  bool ends_at_last_dot;
  std::string extension = ".cls";  // of the label's member; empty if the image's folder is the label
  std::string field;               // of a JSON member
};

// Refuses a file that is damaged or cut off.
ShardIndex index_tar(const fs::path& path, int64_t size, const ReadAt& read, const SampleRules& rules);

}  // namespace core

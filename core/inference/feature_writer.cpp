#include "core/inference/feature_writer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

#include "core/base/signals.hpp"
#include "core/ranks/threads.hpp"

namespace core {
namespace {

EvalLoaderSpec spec_for(const FrozenTrunk& trunk, Share share) {
  constexpr int64_t kMostImages = 256;  // in a batch; more gain nothing, and a batch for training may be far larger
  const Options& train = trunk.settings.train;
  const int cores = cores_with_loader(trunk.threads(), trunk.rank_info.local_size);
  return {share.first, share.count, std::min(train.integer("batch_size") / train.integer("accumulate"), kMostImages),
          trunk.settings.data.integer_if_given("workers").value_or(std::min(cores, 16))};
}

}  // namespace

FeatureWriter::FeatureWriter(const FrozenTrunk& trunk, Encoder& encoder, const Dataset& data, Share share,
                             fs::path file, const fs::path& patches_file)
    : encoder_(encoder),
      loader_(data, trunk.settings, trunk.format, spec_for(trunk, share)),
      file_(std::move(file)),
      out_(file_, std::ios::binary) {
  if (!patches_file.empty()) patches_out_.open(patches_file, std::ios::binary);
}

const Batch* FeatureWriter::next() {
  if (const std::string signal = pending_signal(); !signal.empty()) throw Interrupted(signal);
  const Batch* batch = loader_.next();
  const auto write = [](std::ofstream& out, const std::vector<float>& values) {
    out.write(reinterpret_cast<const char*>(values.data()), std::ssize(values) * std::streamsize{sizeof(float)});
  };
  if (batch != nullptr && patches_out_.is_open()) {
    const PatchFeatures patches = encoder_.embed_patches(batch->views.front(), false);
    write(out_, patches.features);
    write(patches_out_, patches.values);
  } else if (batch != nullptr) {
    rows_.resize(batch->indices.size() * encoder_.feature_size());
    encoder_.embed(batch->views.front(), rows_.data());
    write(out_, rows_);
  }
  if (!out_.flush() || !patches_out_.flush())
    throw FileError(fmt::format("cannot write {}: {}", shown(file_), std::strerror(errno)));
  return batch;
}

std::string npy_header(const Shape& shape) {
  // Version 1.0, and 118 bytes of text, so that the rows start at byte 128.
  const std::string text =
      fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}), }}", fmt::join(shape, ", "));
  return std::string("\x93NUMPY\1\0\166\0", 10) + fmt::format("{:<117}\n", text);
}

}  // namespace core

#include "core/inference/feature_writer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "core/base/signals.hpp"

namespace core {
namespace {

EvalLoaderSpec spec_for(const FrozenTrunk& trunk, Share share) {
  constexpr int64_t kMostImages = 256;  // in a batch; more gain nothing, and a batch for training may be far larger
  const Options& train = trunk.settings.train;
  return {share.first, share.count, std::min(train.integer("batch_size") / train.integer("accumulate"), kMostImages),
          trunk.settings.data.integer_if_given("workers").value_or(std::min(trunk.threads(), 16))};
}

}  // namespace

FeatureWriter::FeatureWriter(const FrozenTrunk& trunk, Encoder& encoder, const Dataset& data, Share share,
                             fs::path file)
    : encoder_(encoder),
      loader_(data, trunk.settings, trunk.format, spec_for(trunk, share)),
      file_(std::move(file)),
      out_(file_, std::ios::binary) {}

const Batch* FeatureWriter::next() {
  if (const std::string signal = pending_signal(); !signal.empty()) throw Interrupted(signal);
  const Batch* batch = loader_.next();
  if (batch != nullptr) {
    rows_.resize(batch->indices.size() * encoder_.feature_size());
    encoder_.embed(batch->views.front(), rows_.data());
    out_.write(reinterpret_cast<const char*>(rows_.data()), std::ssize(rows_) * std::streamsize{sizeof(float)});
  }
  if (!out_.flush()) throw FileError(fmt::format("cannot write {}: {}", shown(file_), std::strerror(errno)));
  return batch;
}

std::string npy_header(int64_t rows, int64_t columns) {
  // Version 1.0, and 118 bytes of text, so that the rows start at byte 128.
  const std::string text =
      fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {}), }}", rows, columns);
  return std::string("\x93NUMPY\1\0\166\0", 10) + fmt::format("{:<117}\n", text);
}

}  // namespace core

#include "core/models/features.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "core/data/loader.hpp"
#include "core/models/progress.hpp"
#include "core/task/signals.hpp"
#include "core/task/trial.hpp"

namespace core {

void write_features(const FrozenTrunk& trunk, Encoder& encoder, const FeatureJob& job, const fs::path& file,
                    const std::function<void(const Batch&)>& on_batch) {
  constexpr int64_t kMostImages = 256;  // in a batch; more gain nothing, and a batch for training may be far larger
  const Settings& settings = trunk.settings;
  const int64_t batch_size =
      std::min(settings.train.integer("batch_size") / settings.train.integer("accumulate"), kMostImages);
  const int64_t workers = settings.data.integer_if_given("workers").value_or(trunk.threads(1));
  SteadyLoader loader(job.data, settings, trunk.format, {job.first, job.count, batch_size, workers});
  Progress progress(job.task, job.count, "image");
  std::vector<float> rows;
  std::ofstream out(file, std::ios::binary);
  for (const Batch* batch = nullptr; out && (batch = loader.next()) != nullptr;) {
    if (const std::string signal = pending_signal(); !signal.empty()) throw Interrupted(signal);
    rows.resize(batch->indices.size() * encoder.feature_size());
    encoder.embed(batch->views.front(), rows.data());
    on_batch(*batch);
    if (!job.task.empty()) progress.advance(std::ssize(batch->indices));
    out.write(reinterpret_cast<const char*>(rows.data()), std::ssize(rows) * std::streamsize{sizeof(float)});
  }
  if (!out.flush()) throw FileError(fmt::format("cannot write {}: {}", shown(file), std::strerror(errno)));
  if (!job.task.empty()) progress.finish();
}

std::string npy_header(int64_t rows, int64_t columns) {
  // Version 1.0, and 118 bytes of text, so that the rows start at byte 128.
  const std::string text = fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {}), }}", rows, columns);
  return std::string("\x93NUMPY\1\0\166\0", 10) + fmt::format("{:<117}\n", text);
}

}  // namespace core

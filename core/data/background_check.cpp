#include "core/data/background_check.hpp"

#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/base/problems.hpp"
#include "core/data/codecs/reader.hpp"

namespace core {
namespace {

constexpr int kMostWarnings = 10;

void decode_all(const std::stop_token& stop, const std::vector<const Dataset*>& datasets, int64_t channels) {
  // On Linux, each thread has a nice value of its own.
  setpriority(PRIO_PROCESS, static_cast<id_t>(syscall(SYS_gettid)), 19);
  DecodeBuffers buffers;
  int warnings = 0;
  for (const Dataset* data : datasets) {
    for (int64_t index = 0; index < data->size() && warnings < kMostWarnings && !stop.stop_requested(); ++index) {
      try {
        const int64_t found = ImageReader(data->read(index, buffers.stored)).read_whole(buffers).shape.channels;
        if (!can_convert(found, channels))
          throw BadImage(fmt::format("has {}, expected {}", counted(found, "channel"), channels));
      } catch (const BadImage& bad) {
        ++warnings;
        tell(fmt::format("warning: {} {}; mend it now, or the run may end when it gets there", data->place(index),
                         bad.what()));
      } catch (const Refusal& refusal) {
        ++warnings;
        tell(fmt::format("warning: {}: {}; mend that now, or the run may end when it gets there", data->place(index),
                         refusal.problems()[0].text));
      } catch (const std::exception&) {
        return;  // such as a lack of memory, which the run itself needs more
      }
    }
  }
}

}  // namespace

BackgroundCheck::BackgroundCheck(std::vector<const Dataset*> datasets, int64_t channels) {
  // With streamed data, it would push the images that the run needs out of the cache.
  std::erase_if(datasets, [](const Dataset* data) {
    return data == nullptr || !data->holds_files() || (data->holds_tiles() && data->shape().depth != Depth::kF32) ||
           data->contents().stream.is_streamed();
  });
  if (!datasets.empty()) thread_ = std::jthread(decode_all, std::move(datasets), channels);
}

}  // namespace core

// loader_benchmark CONFIG WORKERS SECONDS floats|bytes|decoding
// Prints the images per second of a config's loader, or of just reading and decoding its images on one thread: first by
// the clock, and then by the processor time of all threads.
#include "core/data/loader.hpp"

#include <chrono>
#include <cstdio>
#include <ctime>

#include "core/config/layers.hpp"
#include "core/data/codecs/reader.hpp"

namespace {

// `work` gives how many images it has done.
void measure(double seconds, const std::function<int64_t()>& work) {
  using Clock = std::chrono::steady_clock;
  for (int warming = 0; warming < 3; ++warming) work();
  const Clock::time_point began = Clock::now();
  const std::clock_t ticks = std::clock();
  double images = 0;
  std::chrono::duration<double> elapsed{};
  for (; elapsed.count() < seconds; elapsed = Clock::now() - began) images += static_cast<double>(work());
  std::printf("%.1f %.1f\n", images / elapsed.count(),
              images * CLOCKS_PER_SEC / static_cast<double>(std::clock() - ticks));
}

void run(const char* config, int64_t workers, double seconds, std::string_view what) {
  core::Problems problems;
  const core::Settings settings = core::read_settings(core::load_config(config, problems), problems);
  core::refuse_if_any(problems);
  const std::unique_ptr<core::Dataset> data = core::open_split(settings.data, "train");
  data->load();
  if (what == "decoding") {
    core::DecodeBuffers buffers;
    int64_t index = 0;
    return measure(seconds, [&] {
      core::ImageReader(data->read(index++ % data->size(), buffers.stored)).read_whole(buffers);
      return 1;
    });
  }
  core::Loader loader(*data, settings, core::input_format(settings.data, *data),
                      {data->size(), settings.train.integer("batch_size"), 1, workers, {}, what == "bytes"});
  measure(seconds, [&] { return std::ssize(loader.next().indices); });
}

}  // namespace

int main(int count, char** words) {
  try {
    if (count != 5) throw std::runtime_error("usage: loader_benchmark CONFIG WORKERS SECONDS floats|bytes|decoding");
    run(words[1], std::stoi(words[2]), std::stod(words[3]), words[4]);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}

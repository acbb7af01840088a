// Writes the metrics, the media and the config for TensorBoard. Each process writes a file of its own, and no step
// appears twice among them.
#include <cerrno>
#include <cstring>
#include <map>
#include <utility>

#include <sslrun/hook.hpp>

#include "summaries.hpp"

namespace {

struct Tensorboard {
  sslrun::host::Metrics metrics;
  sslrun::host::Media media;
  sslrun::host::Config config;

  std::filesystem::path folder;
  std::ofstream file;
  bool event_due = false;
  bool has_stepped = false;
  std::multimap<int64_t, std::string> waiting;  // media, by step

  void on_start(const sslrun::Run& run) {
    folder = std::filesystem::path(run.out_dir) / "tensorboard";
    std::filesystem::create_directories(folder);
  }

  // The event waits for the safe point, since an evaluation may still add to it.
  void on_step(const sslrun::Run& /*run*/) { event_due = has_stepped = true; }
  void on_eval(const sslrun::Run& /*run*/) { event_due = true; }
  void on_epoch_end(const sslrun::Run& /*run*/) { event_due = true; }
  void on_safe_point(const sslrun::Run& run) { write_event(run); }
  void on_end(const sslrun::Run& run) { write_event(run, true); }

  void write_event(const sslrun::Run& run, bool is_last = false) {
    if (std::exchange(event_due, false)) {
      if (!file.is_open()) take_over_from(run.step);
      std::string values;
      for (const auto& metric : metrics()) values += scalar(metric[0].as<std::string>(), metric[1].as<double>());
      file << event_record(run.step, summary(values));
    }
    if (!file.is_open()) return;
    // After the step's scalars and in the order of the steps, so that a resume cuts just what it will write again.
    for (const sslrun::MediaItem& item : media())
      waiting.emplace(item.step, event_record(item.step, summary(media_value(item))));
    for (; !waiting.empty() && (is_last || waiting.begin()->first <= run.step); waiting.erase(waiting.begin()))
      file << waiting.begin()->second;
    if (!file.flush()) throw sslrun::Error("cannot write to " + folder.string() + ": " + std::strerror(errno));
  }

  // Only the first event says where this process takes over: a resume may repeat the saved step's evaluation. Earlier
  // files are cut for those who read them later, and the session's start tells a TensorBoard that has read them
  // already.
  void take_over_from(int64_t step) {
    int number = 1;
    for (; std::filesystem::exists(path_of(number)); ++number) {
      // Where only the evaluation is repeated, the step's own media will not come again.
      std::string cut = cut_from_step(path_of(number), step);
      if (!has_stepped) waiting.emplace(step, std::move(cut));
    }
    file.open(path_of(number), std::ios::binary);
    file << event_record(0, file_version()) << event_record(step, session_start())
         << event_record(step, summary(hyperparameters(config())));
  }

  // TensorBoard reads files in the order of their names, and a count keeps that order where clocks differ.
  std::filesystem::path path_of(int number) const {
    return folder / ("events.out.tfevents." + std::to_string(1'000'000'000 + number).substr(1));
  }
};

}  // namespace

// clang-format off
SSLRUN_HOOK(Tensorboard, "tensorboard", "1.0.0", "Writes metrics, media and the config for TensorBoard.",
            SSLRUN_REQUIRES(metrics), SSLRUN_REQUIRES(media), SSLRUN_REQUIRES(config),
            SSLRUN_OUTPUT("tensorboard"),
            SSLRUN_ON(on_start), SSLRUN_ON(on_step), SSLRUN_ON(on_eval), SSLRUN_ON(on_epoch_end),
            SSLRUN_ON(on_safe_point), SSLRUN_ON(on_end))
// clang-format on

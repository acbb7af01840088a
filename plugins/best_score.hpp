// One score per epoch from any metric, held against the best so far. For plateau, early_stop and checkpoint.
#pragma once

#include <cmath>
#include <utility>

#include <sslrun/hook.hpp>

// For on_start: turns the mode `auto` into min or max. A wrong guess would pass unseen, so it goes only by names that
// leave no doubt.
inline void settle_mode(std::string& mode, const sslrun::Reads& metric) {
  const std::string name = metric.name();
  if (mode != "auto" || name.empty()) return;
  if (!name.ends_with("loss") && !name.ends_with("top1") && name != "retrieval/map" && name != "rank_me") {
    throw sslrun::Error("mode is auto, which cannot tell whether a higher " + name +
                        " is better; set it to min or max");
  }
  mode = name.ends_with("loss") ? "min" : "max";
}

// Keep it with SSLRUN_SAVED, and call `collect` in on_step and `judge` in on_epoch_end.
class BestScore {
 public:
  enum class Verdict : uint8_t { kNoScore, kBetter, kNotBetter };

  void collect(const sslrun::Reads& metric) {
    const std::optional<sslrun::Reading> reading = metric.get();
    if (!reading || reading->step <= seen_step_) return;
    seen_step_ = reading->step;
    if (!std::isfinite(reading->value)) return;
    sum_ += reading->value;
    ++count_;
  }

  // The score is the mean of the finite values since the last verdict, because one batch's loss is mostly noise. An
  // epoch that wrote nothing has no score, and one that wrote only NaN is not better.
  Verdict judge(const sslrun::Reads& metric, std::string_view mode, double min_delta) {
    collect(metric);
    if (std::exchange(judged_step_, seen_step_) == seen_step_) return Verdict::kNoScore;
    if (count_ == 0) return Verdict::kNotBetter;
    const double score = std::exchange(sum_, 0) / static_cast<double>(std::exchange(count_, 0));
    const double gain = mode == "max" ? score - best_ : best_ - score;
    if (!std::isnan(best_) && gain <= min_delta) return Verdict::kNotBetter;
    best_ = score;
    return Verdict::kBetter;
  }

  // NaN until there has been a finite score.
  double best() const { return best_; }

 private:
  double best_ = NAN;
  double sum_ = 0;
  int64_t count_ = 0;
  int64_t seen_step_ = 0;
  int64_t judged_step_ = 0;
};

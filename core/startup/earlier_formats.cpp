#include <utility>

#include "core/config/sections.hpp"
#include "core/data/sources/format_choice.hpp"
#include "core/startup/plan_steps.hpp"
#include "core/store/checkpoint.hpp"
#include "core/store/run_folder.hpp"

namespace core {
namespace {

struct EarlierImages {
  std::string identity;
  Names sample;

  bool are(const Splits& splits) const { return splits.train && splits.train->is_same_as(identity, sample); }
};

bool has_only_first_formats(const Dataset& data) {
  for (int64_t index = 0; data.holds_files() && index < data.size(); ++index) {
    if (!has_first_extension(data.name(index))) return false;
  }
  return true;
}

// Of the run that this one would go on with. Whatever is wrong with that run is refused later.
std::optional<EarlierImages> earlier_images(const Plan& plan, const Request& request) {
  std::optional<EarlierImages> images;
  Problems ignored;
  collect(ignored, [&] {
    if (!request.resume.empty() && request.resume != "auto" && request.resume != "never") {
      const CheckpointRecord record = find_checkpoint(resolve_path(request.resume, {})).record;
      images = {record.data, record.data_sample};
    } else if (const EarlierRun run = look_into(plan.out, {}); run.record) {
      const bool starts_anew = request.overwrite && (run.status == "finished" || run.status == "stopped");
      if (!starts_anew) images = {run.record->data, run.record->data_sample};
    }
  });
  return images;
}

struct OpenedSplits {
  explicit OpenedSplits(const Plan& plan) : format(plan.format) {
    splits = open_splits(plan.settings, format, problems, warnings);
  }

  InputFormat format;
  Problems problems;
  Names warnings;
  Splits splits;
};

}  // namespace

void open_splits_as_earlier(Plan& plan, const Request& request, Problems& problems) {
  OpenedSplits opened(plan);
  const bool is_settled =
      plan.settings.data.has("formats") || (opened.splits.train && has_only_first_formats(*opened.splits.train));
  const std::optional<EarlierImages> earlier = is_settled ? std::nullopt : earlier_images(plan, request);
  if (earlier && !earlier->are(opened.splits)) {
    Options given = std::exchange(plan.settings.data, with_first_formats(plan.settings.data, data_keys()));
    if (OpenedSplits again(plan); earlier->are(again.splits)) {
      opened = std::move(again);
      opened.warnings.emplace_back(
          "data.train: the run began with its JPEG, PNG, WebP, BMP and TIFF files alone, so it goes on without those "
          "of other formats");
    } else {
      plan.settings.data = std::move(given);
    }
  }
  static_cast<Splits&>(plan) = std::move(opened.splits);
  plan.format = opened.format;
  problems.insert(problems.end(), opened.problems.begin(), opened.problems.end());
  plan.warnings.insert(plan.warnings.end(), opened.warnings.begin(), opened.warnings.end());
}

}  // namespace core

#include "core/data/doubts.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/config/kind_views.hpp"
#include "core/data/scale_doubts.hpp"
#include "core/data/suggestions.hpp"

namespace core {

Names doubts_about(const Dataset& train, const Dataset* test, const std::vector<View>& views, Problems& problems) {
  Names doubts;
  const auto look_at = [&](const Dataset& data) {
    Survey survey = survey_of(data);
    problems.insert(problems.end(), survey.failures.begin(), survey.failures.end());
    for (const std::string& doubt : data.contents().doubts) doubts.push_back(bare_subject(data) + ": " + doubt);
    for (const std::string& doubt : survey.assumptions) doubts.push_back(bare_subject(data) + ": " + doubt);
    return survey;
  };
  const Survey of_train = look_at(train);
  const Survey of_test = test != nullptr ? look_at(*test) : Survey{};
  // Both may advise a range, and the one that puts all images on one scale comes first. A band that was
  // taken as alpha washes out the others, which no range would mend.
  std::optional<std::string> of_values = doubt_of_scales(of_train, test != nullptr ? &of_test : nullptr);
  if (!of_values && !of_train.composites) of_values = doubt_of_normalization(of_train, views);
  if (of_values) doubts.push_back(*of_values);
  if (test == nullptr) return doubts;
  if (const auto doubt = doubt_of_spellings(train.classes())) doubts.push_back(bare_subject(train) + ": " + *doubt);
  return doubts;
}

std::optional<std::string> doubt_of_views(const Dataset& train, const Settings& settings) {
  const auto is_default_jitter = [](const Component& operation) {
    return operation.name == "color_jitter" && (!operation.origin.source || operation.origin.source->name.empty());
  };
  if (!train.holds_files() || states_kind(settings.data) || settings.views.empty() ||
      std::ranges::none_of(settings.views[0].operations, is_default_jitter))
    return std::nullopt;
  try {
    Buffer buffer;
    const ImageReader reader(train.read(0, buffer));
    if (reader.format() != "FITS" && reader.format() != "DICOM") return std::nullopt;
    return fmt::format(
        "{} holds {} images, and the default views treat them as colour photographs. Set data.kind to {}, or to photo "
        "to accept this; ssl-run data scan suggests further settings",
        bare_subject(train), reader.format(), kind_of(reader));
  } catch (const BadImage&) {
    return std::nullopt;
  }
}

}  // namespace core

#include "core/data/doubts.hpp"

#include "core/data/scale_doubts.hpp"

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

}  // namespace core

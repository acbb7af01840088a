#include "core/hooks/manifest/own_parameters.hpp"

#include <fmt/format.h>

#include <cmath>

namespace core {

Shape own_parameter_shape(const Instance& instance, const OptionSpec& option, int64_t features, int64_t classes) {
  constexpr size_t kMostAxes = 4;
  constexpr double kMostValues = 1 << 28;
  const Names words = patterns_in(instance.options.texts(option.key.name));
  const std::string subject = fmt::format("{} is [{}]", instance.subject_of(option), listed(words));
  Shape shape;
  double values = 1;
  for (const std::string& word : words) {
    if (word == "classes" && classes == 0)
      throw Refusal(Problem{subject + ", and data.train has no labels", "use labelled images, or drop the hook"});
    double extent = parse_number(word).value_or(0);
    if (word == "features" || word == "classes") extent = static_cast<double>(word == "classes" ? classes : features);
    values *= extent;
    if (extent < 1 || extent != std::floor(extent) || values > kMostValues) break;
    shape.push_back(static_cast<int64_t>(extent));
  }
  if (!shape.empty() && shape.size() == words.size() && shape.size() <= kMostAxes) return shape;
  throw Refusal(Problem{
      fmt::format("{}, expected a shape of 1 to {} axes and at most {} values", subject, kMostAxes, kMostValues),
      "write whole numbers, `features` or `classes`, as in [128, features]"});
}

}  // namespace core

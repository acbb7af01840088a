#include "core/data/scale_doubts.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace core {
namespace {

// Well-normalised inputs have a standard deviation of 1. 12 bits that fill their range in 16 give 0.07 by default.
constexpr double kLeastInputDeviation = 0.1;
constexpr double kMostInputSize = 20;
constexpr double kMostScaleRatio = 4;

// What the model gets from these channels.
Levels inputs_of(const std::vector<Levels>& channels, const View& view) {
  const Component* normalize = view.normalization();
  const std::vector<double> means = normalize != nullptr ? normalize->options.numbers("mean") : std::vector{0.0};
  const std::vector<double> stds = normalize != nullptr ? normalize->options.numbers("std") : std::vector{1.0};
  Levels inputs;
  for (size_t i = 0; i < channels.size() && !means.empty() && !stds.empty(); ++i) {
    const auto input = [&](double value) { return (value - means[i % means.size()]) / stds[i % stds.size()]; };
    const double mean = input(channels[i].mean());
    const double deviation = channels[i].deviation() / stds[i % stds.size()];
    inputs.add({1, mean, (mean * mean) + (deviation * deviation), input(channels[i].least), input(channels[i].most)});
  }
  return inputs;
}

// Without `normalize`, values from 0 to 1 are as their owner meant them, and spread a quarter as far.
bool is_too_flat(const Levels& inputs, const View& view) {
  return inputs.deviation() < kLeastInputDeviation * (view.normalization() != nullptr ? 1 : 0.25);
}

bool suits_view(const std::vector<Levels>& channels, const View& view) {
  const Levels inputs = inputs_of(channels, view);
  return inputs.images == 0 || (!is_too_flat(inputs, view) && inputs.root_mean_square() <= kMostInputSize);
}

// The number in the file that gives this level.
double stored_number(double level, Depth depth, const PixelRules& rules) {
  if (rules.stretches()) return level;
  if (!rules.range || depth == Depth::kU8) return level * white_of(depth);
  return rules.range->low + (level * (rules.range->high - rules.range->low));
}

// With digits enough to tell its ends apart.
std::string range_flag(double low, double high) {
  const int digits =
      4 + static_cast<int>(std::clamp(std::log10(std::max(std::abs(low), std::abs(high)) / (high - low)), 0.0, 8.0));
  const auto number = [&](double value) {
    return std::abs(high - low) >= 100 ? fmt::format("{:.0f}", value) : fmt::format("{:.{}g}", value, digits);
  };
  return "--set " + shell_word(fmt::format("data.range=[{},{}]", number(low), number(high)));
}

// Nothing unless data.range would end the doubt. A few hot pixels must not decide it.
std::optional<std::string> suitable_range(const Survey& survey, const std::vector<View>& views) {
  const auto& [depth, all] = *survey.by_depth.begin();
  if (survey.by_depth.size() > 1 || depth == Depth::kU8 || survey.data->rules().stretches()) return std::nullopt;
  const double low = std::max(all.least, all.mean() - (3 * all.deviation()));
  const double high = std::min(all.most, all.mean() + (3 * all.deviation()));
  if (high <= low) return std::nullopt;
  std::vector<Levels> mapped;
  for (const Levels& channel : survey.by_channel) {
    const double mean = (channel.mean() - low) / (high - low);
    mapped.push_back({1, mean, (mean * mean) + std::pow(channel.deviation() / (high - low), 2)});
  }
  if (!std::ranges::all_of(views, [&](const View& view) { return suits_view(mapped, view); })) return std::nullopt;
  return range_flag(stored_number(low, depth, survey.data->rules()), stored_number(high, depth, survey.data->rules()));
}

// `normalize` takes only numbers from a millionth to a million.
std::string way_to_suit(const std::optional<std::string>& range, const Levels& all) {
  const std::string by_range = range ? "Say which values are black and white, as in " + *range : "";
  if (all.deviation() < 1e-6 || all.root_mean_square() > 1e6)
    return range ? by_range : "Store the images with values from 0 to 1";
  return fmt::format("{} each of method.views with normalize: {{mean: {:.6g}, std: {:.3g}}}",
                     range ? by_range + ", or end" : "End", all.mean(), all.deviation());
}

// The images of one set that have one depth.
struct DepthGroup {
  const Dataset* data;
  Depth depth;
  Levels levels;

  std::string described() const {
    return fmt::format("{} has {} values from {:.5g} to {:.5g}", bare_subject(*data), name_of(depth),
                       stored_number(levels.least, depth, data->rules()),
                       stored_number(levels.most, depth, data->rules()));
  }
  double size() const { return std::max(-levels.least, levels.most); }
};

// A set that cannot be read yet holds bytes, which are taken to use their range.
std::vector<DepthGroup> depth_groups(const Survey& survey) {
  if (survey.data->needs_load()) return {{survey.data, Depth::kU8, {1, 0.4, 0.25, 0, 1}}};
  std::vector<DepthGroup> groups;
  for (const auto& [depth, levels] : survey.by_depth) {
    if (levels.least < levels.most) groups.push_back({survey.data, depth, levels});
  }
  return groups;
}

// Both the largest and the usual values must differ, since a few dark or saturated images move only one of them.
bool has_other_scale(const DepthGroup& a, const DepthGroup& b) {
  const auto is_above = [](const DepthGroup& large, const DepthGroup& small) {
    return large.size() > kMostScaleRatio * small.size() &&
           large.levels.root_mean_square() > kMostScaleRatio * small.levels.root_mean_square();
  };
  const auto is_centred_unlike = [](const Levels& centred, const Levels& positive) {
    return positive.least >= 0 && centred.least < -centred.deviation() / 2 && centred.mean() < centred.deviation() / 2;
  };
  return is_above(a, b) || is_above(b, a) || is_centred_unlike(a.levels, b.levels) ||
         is_centred_unlike(b.levels, a.levels);
}

// data.range leaves bytes alone, so it can bring the deeper images to them.
std::string way_to_one_scale(const DepthGroup& a, const DepthGroup& b, const std::vector<DepthGroup>& all) {
  const DepthGroup& deep = a.depth == Depth::kU8 ? b : a;
  const auto is_unlike = [&](const DepthGroup& other) {
    return other.depth != Depth::kU8 && has_other_scale(other, deep);
  };
  const DepthGroup& bytes = a.depth == Depth::kU8 ? a : b;
  if (bytes.depth != Depth::kU8 || deep.depth == Depth::kU8 || deep.data->rules().stretches() ||
      std::ranges::any_of(all, is_unlike))
    return "Store all images on one scale";
  const double least = stored_number(deep.levels.least, deep.depth, deep.data->rules());
  const double most = stored_number(deep.levels.most, deep.depth, deep.data->rules());
  double low = std::min(least, 0.0);
  double high = low + ((most - low) / bytes.levels.most);
  if (low >= -1 && low < -0.5 && most <= 1) std::tie(low, high) = std::pair(-1.0, 1.0);
  for (const double usual : {1, 255, 1023, 4095, 16383, 65535}) {
    if (low == 0 && most <= usual && high > usual / 1.5 && high < usual * 1.5) high = usual;
  }
  return fmt::format("Store all images on one scale, or say which {} values are black and white, as in {}",
                     name_of(deep.depth), range_flag(low, high));
}

}  // namespace

std::optional<std::string> doubt_of_normalization(const Survey& survey, const std::vector<View>& views) {
  const auto view = std::ranges::find_if(views, [&](const View& each) { return !suits_view(survey.by_channel, each); });
  if (view == views.end()) return std::nullopt;
  const std::string subject = bare_subject(*survey.data);
  const Levels inputs = inputs_of(survey.by_channel, *view);
  Levels all;
  for (const auto& [depth, levels] : survey.by_depth) all.add(levels);
  if (all.least == all.most)
    return fmt::format("{}: all pixels of the {} that start-up read have one value", subject,
                       counted(all.images, "image"));
  return fmt::format(
      "{}: {} normalize, the model's inputs are {}: from {:.4g} to {:.4g}, with a standard deviation of {:.2g} where "
      "about 1 is expected. {}",
      subject, view->normalization() != nullptr ? "after" : "without",
      is_too_flat(inputs, *view) ? "nearly constant" : "very large", inputs.least, inputs.most, inputs.deviation(),
      way_to_suit(suitable_range(survey, views), all));
}

std::optional<std::string> doubt_of_scales(const Survey& train, const Survey* test) {
  std::vector<DepthGroup> groups = depth_groups(train);
  if (groups.empty()) return std::nullopt;
  const DepthGroup usual = std::ranges::max(groups, {}, [](const DepthGroup& group) { return group.levels.images; });
  if (test != nullptr) std::ranges::copy(depth_groups(*test), std::back_inserter(groups));
  for (const DepthGroup& group : groups) {
    if (!has_other_scale(usual, group)) continue;
    return fmt::format(
        "{}, and {}. The model gets them on different scales, from {:.3g} to {:.3g} and from {:.3g} to {:.3g} before "
        "normalize. {}",
        usual.described(), group.described(), usual.levels.least, usual.levels.most, group.levels.least,
        group.levels.most, way_to_one_scale(usual, group, groups));
  }
  return std::nullopt;
}

}  // namespace core

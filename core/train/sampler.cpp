#include "core/train/sampler.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/base/digest.hpp"

namespace core {

Sampler::Sampler(const Plan& plan, TensorTable& table, World& world) : table_(table), world_(world) {
  const auto is_selected = [&](const std::string& family) {
    return std::ranges::any_of(plan.hooks, [&](const Instance& hook) { return hook.selects_from(family); });
  };
  const int64_t images = plan.train->size();
  if (is_selected("dataset")) {
    const OwnedTensor labels = make_tensor(Element::kInt64, {images});
    for (int64_t index = 0; index < images; ++index) labels.view.ints()[index] = plan.train->label(index);
    table.add_own("dataset.labels", labels);
  }
  if (!is_selected("sampler")) return;
  const OwnedTensor ones = make_tensor(Element::kFloat32, {images});
  std::fill_n(ones.view.floats(), images, 1);
  written_ = table.add_own("sampler.weights", ones);
  in_effect_ = table.add_copy("this_epoch.sampler.weights", *written_);
}

std::span<const float> Sampler::values(size_t id) const {
  const TensorView tensor = table_.state(id);
  return {tensor.floats(), static_cast<size_t>(tensor.count())};
}

bool Sampler::begin_epoch(int64_t epoch) {
  if (!written_) return false;
  const std::span<const float> weights = values(*written_);
  const std::string subject = fmt::format("at the start of epoch {}, sampler.weights", epoch);
  const auto bad = std::ranges::find_if(weights, [](float weight) { return !std::isfinite(weight) || weight < 0; });
  if (bad != weights.end()) {
    throw std::runtime_error(fmt::format("{} has {} for image {}, expected a finite number of at least 0", subject,
                                         *bad, bad - weights.begin()));
  }
  if (std::ranges::max(weights) == 0)
    throw std::runtime_error(subject + " is 0 for every image, expected some above 0");
  const std::string digest = digest_of({{reinterpret_cast<const char*>(weights.data()), weights.size_bytes()}});
  if (std::ranges::count(world_.all_gather("the sampler's weights", digest), digest) != world_.size)
    throw std::runtime_error(subject + " differs between the ranks; compute it from what host.gather gives");
  if (std::ranges::equal(weights, values(in_effect_))) return false;
  table_.refresh(in_effect_);
  return true;
}

std::vector<float> Sampler::weights(int64_t images) const {
  if (!written_) return {};
  const std::span<const float> first = values(in_effect_).first(static_cast<size_t>(images));
  const auto [least, most] = std::ranges::minmax(first);
  return least == most ? std::vector<float>() : std::vector(first.begin(), first.end());
}

}  // namespace core

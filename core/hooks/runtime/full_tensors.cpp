#include "core/hooks/runtime/full_tensors.hpp"

#include <algorithm>
#include <cmath>

namespace core {

std::string FullTensors::first_non_finite(const std::vector<size_t>& ids, std::string_view what) const {
  std::vector<size_t> on_device = ids;
  std::erase_if(on_device,
                [&](size_t id) { return tensors_.memory.device == nullptr || is_on_host(tensors_.state(id)); });
  const std::vector<double> sums = exporter_.sums_of_squares(on_device);
  auto next = sums.begin();
  const auto bad = std::ranges::find_if(ids, [&](size_t id) {
    const TensorView tensor = tensors_.state(id);
    return is_on_host(tensor) ? !is_finite(tensor) : !std::isfinite(*next++);
  });
  const ptrdiff_t first = std::ranges::min(all_gather_values<ptrdiff_t>(world_, what, {bad - ids.begin()})).front();
  return first < std::ssize(ids) ? tensors_.name(ids[first]) : "";
}

// Sums are added in the order of the ranks, and what all hold is taken from the first, so all get the very same number.
double FullTensors::norm(const std::vector<size_t>& ids, std::string_view what) const {
  struct Sums {
    double shared = 0;
    double own = 0;
  } mine;
  const std::vector<double> sums = exporter_.sums_of_squares(ids);
  for (size_t i = 0; i < ids.size(); ++i)
    (tensors_.sharding(ids[i]).kind == Sharding::kWhole ? mine.shared : mine.own) += sums[i];
  const auto all = all_gather_values<Sums>(world_, what, {mine});
  double total = all[0][0].shared;
  for (const std::vector<Sums>& each : all) total += each[0].own;
  return std::sqrt(total);
}

std::vector<double> FullTensors::norms(const std::vector<size_t>& ids, std::string_view what) const {
  const auto all = all_gather_values(world_, what, exporter_.sums_of_squares(ids));
  std::vector<double> norms;
  for (size_t i = 0; i < ids.size(); ++i) {
    const size_t ranks = tensors_.sharding(ids[i]).kind == Sharding::kWhole ? 1 : all.size();
    double sum = 0;
    for (size_t rank = 0; rank < ranks; ++rank) sum += all[rank].at(i);
    norms.push_back(std::sqrt(sum));
  }
  return norms;
}

OwnedTensor FullTensors::gather(size_t id, int64_t images, std::string_view what) const {
  const Sharding& sharding = tensors_.sharding(id);
  OwnedTensor own = tensors_.memory.on_host(tensors_.state(id));
  if (sharding.kind == Sharding::kWhole) return own;
  std::string bytes(own.view.bytes(), '\0');
  copy(TensorView::row_major(bytes.data(), own.view.element, own.view.shape), own.view);
  const Names all = world_.all_gather(what, std::move(bytes));
  if (std::ssize(all) != world_.size) throw RankFailure("the other ranks have left: " + world_.why_broken());

  const int64_t views = sharding.kind == Sharding::kRows ? own.view.shape.at(0) / world_.share(images).count : 1;
  Shape shape = sharding.kind == Sharding::kRows ? own.view.shape : sharding.whole;
  if (sharding.kind == Sharding::kRows) shape[0] = views * images;
  OwnedTensor whole = make_tensor(own.view.element, shape);
  size_t total = 0;
  for (const std::string& each : all) total += each.size();
  if (views == 0 || total != whole.view.bytes()) throw std::runtime_error(tensors_.name(id) + " has no row per image");
  auto* next = static_cast<char*>(whole.view.data);
  for (int64_t view = 0; view < views; ++view) {
    for (const std::string& each : all) next += each.copy(next, each.size() / views, view * (each.size() / views));
  }
  return whole;
}

TensorView own_part(const TensorView& whole, const TensorView& own, const Sharding& sharding) {
  return sharding.kind == Sharding::kShard
             ? TensorView::row_major(whole.floats() + sharding.offset, whole.element, own.shape)
             : whole;
}

}  // namespace core

#include "core/data/epoch_order.hpp"

#include <numeric>

#include "core/data/random.hpp"

namespace core {
namespace {

// Evenly spaced marks along the weights, so that each image comes its expected number of times, rounded up or down.
void choose_by_weight(std::span<const float> weights, double first_mark, std::vector<int32_t>& order) {
  const double spacing = std::accumulate(weights.begin(), weights.end(), 0.0) / static_cast<double>(order.size());
  size_t last = weights.size() - 1;
  while (weights[last] == 0) --last;
  size_t image = 0;
  double reached = weights[0];
  for (size_t place = 0; place < order.size(); ++place) {
    while (image < last && reached <= (static_cast<double>(place) + first_mark) * spacing) reached += weights[++image];
    order[place] = static_cast<int32_t>(image);
  }
}

template <class Item>
void shuffle_items(std::span<Item> items, Random& random) {
  for (int64_t left = std::ssize(items); left > 1; --left) std::swap(items[left - 1], items[random.below(left)]);
}

// `order` rises, so the images of a shard are neighbours.
void shuffle_shards(const Dataset& data, std::vector<int32_t>& order, Random& random) {
  std::vector<std::span<const int32_t>> shards;
  for (auto first = order.begin(), last = first; first != order.end(); first = last) {
    last = std::find_if(first, order.end(),
                        [&, shard = data.shard_of(*first)](int32_t index) { return data.shard_of(index) != shard; });
    shards.emplace_back(first, last);
  }
  shuffle_items(std::span(shards), random);
  std::vector<int32_t> shuffled;
  shuffled.reserve(order.size());
  for (const std::span<const int32_t> shard : shards) shuffled.insert(shuffled.end(), shard.begin(), shard.end());
  order = std::move(shuffled);
}

}  // namespace

EpochOrder::Step EpochOrder::at(int64_t step) {
  const int64_t per_epoch = spec_.images / spec_.batch_size;
  const auto epoch = static_cast<uint64_t>(step / per_epoch) + 1;
  if (std::exchange(epoch_, epoch) != epoch) shuffle(epoch);
  const int64_t start = step % per_epoch * spec_.batch_size;
  return {epoch, start, std::span(order_).subspan(start, spec_.batch_size)};
}

void EpochOrder::shuffle(uint64_t epoch) {
  order_.resize(static_cast<size_t>(spec_.images));
  std::iota(order_.begin(), order_.end(), 0);
  Random random{spec_.seed, epoch};
  if (!spec_.weights.empty()) choose_by_weight(spec_.weights, random.uniform(0, 1), order_);
  const int64_t buffer = std::min(spec_.shuffle_buffer.value_or(spec_.images), spec_.images);
  if (buffer < spec_.images) shuffle_shards(data_, order_, random);
  for (int64_t start = 0; start < spec_.images; start += buffer)
    shuffle_items(std::span(order_).subspan(start, std::min(buffer, spec_.images - start)), random);
}

}  // namespace core

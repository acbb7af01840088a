#include "core/train/rewinder.hpp"

#include <algorithm>

namespace core {
namespace {

std::vector<size_t> remembered_sources(const TensorTable& table) {
  return table.starting_with({"parameters.", "buffers.", "optimizer.", "copies."});
}

}  // namespace

void Rewinder::allocate(const Instances& hooks) {
  const auto rewinds = [](const Instance& each) {
    return each.manifest().needs("host.rewind") || each.manifest().needs("host.remember");
  };
  if (std::ranges::none_of(hooks, rewinds)) return;
  TensorTable& table = runtime_.tensors;
  for (const size_t id : remembered_sources(table))
    copies_.push_back(table.add_copy("remembered." + table.name(id), id));
}

bool Rewinder::remember() {
  runtime_.exporter.write_back();
  const std::vector<size_t> sources = remembered_sources(runtime_.tensors);
  if (!runtime_.full_tensors.first_non_finite(sources, runtime_.call_of("host.remember")).empty()) return false;
  for (const size_t id : copies_) runtime_.tensors.refresh(id);
  return true;
}

void Rewinder::rewind() {
  for (const size_t id : copies_) runtime_.tensors.write_back(id);
}

}  // namespace core

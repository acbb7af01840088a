// MoCo: a view must pick the teacher's key for the other view out of a queue of keys from earlier batches.
#include <ATen/ops/cat.h>

#include "core/engine/methods/losses.hpp"
#include "core/engine/methods/networks.hpp"

namespace core {
namespace {

class Moco : public Method {
 public:
  Moco(const Options& options, const Scope& head, const Trunk& trunk)
      : student_{trunk.layers, mlp(head, head_spec(options, trunk, 2))},
        teacher_(head.registry, trunk, head_spec(options, trunk, 2)),
        queue_(queue_of(head, options.integer("queue_size"), options.integer("output_size"))),
        queries_(options.flag("symmetric") ? 2 : 1) {}

  // The first query's key is the last, and the second's the first.
  Outputs forward(const Tensors& views, Pass& pass) const override {
    return {run_views(student_, std::span(views).first(queries_), pass),
            teacher_(std::span(views).last(queries_), pass, 2 - queries_)};
  }

  bool looks_across_batch() const override { return false; }

  Loss loss(const Outputs& outputs, const Knobs& knobs, Collectives& /*collectives*/) const override {
    SavedForUpdate keys;
    for (const Tensor& key : outputs.fixed) keys.rows.push_back(F::normalize(key));
    const auto entropy = [&](size_t view) {
      const Tensor query = F::normalize(outputs.trained[view]) / knobs.at("temperature");
      const Tensor own = (query * keys.rows[queries_ - 1 - view]).sum(1, true);
      return -at::cat({own, query.mm(queue_.t())}, 1).log_softmax(1).select(1, 0);
    };
    return {queries_ == 1 ? entropy(0) : (entropy(0) + entropy(1)) / 2, keys};
  }

  void after_update(const SavedForUpdate& keys, int64_t /*images*/, const Knobs& knobs) const override {
    enqueue(queue_, at::cat(keys.rows));
    teacher_.follow(knobs);
  }

 private:
  std::vector<Layer> student_;
  Teacher teacher_;
  Tensor queue_;  // [queue_size, outputs]
  size_t queries_;
};

}  // namespace

std::unique_ptr<Method> make_moco(const Options& options, const Scope& head, const Trunk& trunk, const Task& /*task*/) {
  return std::make_unique<Moco>(options, head, trunk);
}

}  // namespace core

// This rank's training batches, as hooks steer them.
//
// A batch is made a step ahead, with the knobs and weights of that time. If they have changed by its turn, it is made
// again. So it depends only on what they are when its step begins, and a resume needs nothing more.
#pragma once

#include "core/hooks/runtime/scalars.hpp"
#include "core/train/inputs.hpp"
#include "core/train/loader_pace.hpp"
#include "core/train/rank_log.hpp"
#include "core/train/run_state.hpp"
#include "core/train/sampler.hpp"

namespace core {

class Batches {
 public:
  struct Uses {
    const Plan& plan;
    const Schedule& schedule;
    const Scalars& scalars;
    RunState& state;
    Engine& engine;
    World& world;
    Sampler& sampler;
    RankLog* log;  // hears if the loader cannot keep up; null in a rehearsal
  };

  // Starts the loader's workers, at the step after the state's. With `prefetches`, a batch goes to the GPU during the
  // step before it, and as bytes; no hook may then change it.
  Batches(const Uses& uses, bool prefetches);

  // Collectives, which wait for the next step's batch. The second follows on_epoch_start. They throw BadData.
  void fetch();
  void begin_epoch();

  Batch& present() const { return *batch_; }

  // Applies the views' Python functions. `keys` has each image's seed.
  void run_python_operations(const std::vector<uint64_t>& keys) const;

  // Where the plan shows pixels, the views come without their normalisation, which this makes up for.
  void normalize() const;

  // Starts moving the batch after the present one to the GPU, if it is ready before the GPU runs out of work.
  void prefetch();

 private:
  using Factors = std::map<std::string, double>;

  Factors present_factors() const;
  void start_loader();
  void wait_for_batch();

  Uses use_;
  bool prefetches_;
  Names turned_;  // the views' knobs on which a hook has a factor
  Factors factors_;
  std::vector<View> views_;  // with those factors
  std::vector<ViewTransform> normalizers_;
  std::optional<Loader> loader_;
  Batch* batch_ = nullptr;
  LoaderPace pace_;
};

}  // namespace core

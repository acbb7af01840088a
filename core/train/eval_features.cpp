#include "core/train/eval_features.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/base/divide_up.hpp"
#include "core/base/signals.hpp"
#include "core/train/inputs.hpp"
#include "core/train/outcome.hpp"

namespace core {
namespace {

std::vector<float> features_of(Engine& engine, const World& world, const Plan& plan, const Batch* batch) {
  const InputFormat format = plan.format;
  const auto embed = [&](const TensorView& images, float* features) {
    plan.settings.eval.from_teacher ? engine.embed_with_teacher(images, features) : engine.embed(images, features);
  };
  std::vector<float> features((batch != nullptr ? batch->indices.size() : 1) * engine.feature_size());
  if (batch != nullptr) {
    embed(batch->views[0], features.data());
    return features;
  }
  // The others may need this rank's shards, so it goes through the model too.
  std::vector<float> blank(format.floats());
  if (world.size > 1) embed(as_images(blank.data(), 1, format), features.data());
  return {};
}

}  // namespace

void embed_leftovers(Engine& engine, const World& world, InputFormat format, const EvalPass& pass) {
  std::set<int64_t> sizes;
  for (int rank = 0; rank < world.size; ++rank)
    sizes.insert(share_of(pass.count, rank, world.size).count % divide_up(pass.batch_size, world.size));
  // A rank whose share ends a round early embeds one blank image.
  if (sizes.erase(0) > 0 && pass.count % world.size != 0) sizes.insert(1);
  for (const int64_t size : sizes) {
    std::vector<float> blank(size * format.floats());
    std::vector<float> features(size * engine.feature_size());
    try {
      engine.embed(as_images(blank.data(), size, format), features.data());
    } catch (const RankFailure&) {
      throw;
    } catch (const std::exception& error) {
      throw Refusal(Problem{fmt::format("{}: the trunk fails on the last batch of its evaluation, which has {}: {}",
                                        pass.data.subject(), counted(size, "image"), cause_of(error)),
                            "make it take a batch of any size, or add --set eval=off"});
    }
  }
}

bool embed_on_all_ranks(Engine& engine, World& world, const Plan& plan, const EvalPass& pass, EvalFeatures& out) {
  const Dataset& data = pass.data;
  const int64_t count = pass.count;
  const Share own = world.share(count);
  const int64_t batch_size = divide_up(pass.batch_size, world.size);
  EvalLoader loader(data, plan.settings, plan.format, {own.first, own.count, batch_size, loader_workers(plan, engine)});
  const std::string what = at_step(world, "the evaluation", pass.step);
  const int64_t width = out.width = engine.feature_size();
  out.values.resize(static_cast<size_t>(count * width));
  std::vector<bool> is_there(count);
  const std::vector<int64_t> halt = {-1};  // in place of its indices, from a rank that cannot go on
  for (int64_t round = divide_up(divide_up(count, world.size), batch_size); round > 0; --round) {
    const Batch* batch = nullptr;
    std::string fault;
    try {
      batch = loader.next();
    } catch (const std::runtime_error& error) {
      fault = data_fault_of(error);
    }
    std::vector<int64_t> mine = batch != nullptr ? batch->indices : std::vector<int64_t>();
    if (!fault.empty() || !pending_signal().empty()) mine = halt;
    const auto indices = all_gather_values(world, what, std::move(mine));
    if (std::ranges::count(indices, halt) > 0) {
      fault = std::ranges::max(world.all_gather(what, fault));
      if (!fault.empty()) throw_data_fault(fault);
      return false;
    }
    const auto features = all_gather_values(world, what, features_of(engine, world, plan, batch));
    for (size_t rank = 0; rank < indices.size(); ++rank) {
      const float* row = features[rank].data();
      for (const int64_t index : indices[rank]) {
        std::copy_n(std::exchange(row, row + width), width, &out.values[index * width]);
        is_there[index] = true;
      }
    }
  }
  for (int64_t index = 0; index < count; ++index) {
    if (!is_there[index]) continue;
    if (index != std::ssize(out.indices))
      std::copy_n(&out.values[index * width], width, &out.values[out.indices.size() * width]);
    out.indices.push_back(index);
    out.labels.push_back(data.label(index));
  }
  if (out.labels.empty()) throw BadData(data.subject() + " has no good image to evaluate");
  return true;
}

}  // namespace core

#include "core/task/features.hpp"

#include <algorithm>

#include "core/task/signals.hpp"
#include "core/task/votes.hpp"

namespace core {
namespace {

int64_t divide_up(int64_t count, int64_t by) { return (count + by - 1) / by; }

std::vector<float> features_of(Session& session, const Batch* batch) {
  Engine& engine = *session.engine;
  std::vector<float> features((batch != nullptr ? batch->indices.size() : 1) * engine.feature_size());
  if (batch != nullptr) {
    engine.embed(batch->views[0], features.data());
    return features;
  }
  // The others may need this rank's shards, so it goes through the model too.
  std::vector<float> blank(session.plan.format.floats());
  if (session.team.size > 1) engine.embed(as_images(blank.data(), 1, session.plan.format), features.data());
  return {};
}

}  // namespace

bool embed_together(Session& session, const Dataset& data, int64_t count, Embedded& out) {
  Team& team = session.team;
  const Share own = team.share(count);
  const int64_t batch_size = divide_up(session.runtime.part_size, team.size);
  EvalLoader loader(data, session.plan.settings, session.plan.format,
                    {own.first, own.count, batch_size, session.workers()});
  const std::string what = at_step(session, "the evaluation");
  const int64_t width = out.width = session.engine->feature_size();
  out.values.resize(static_cast<size_t>(count * width));
  std::vector<bool> is_there(count);
  const std::vector<int64_t> halt = {-1};  // in place of its indices, from a rank that cannot go on
  for (int64_t round = divide_up(divide_up(count, team.size), batch_size); round > 0; --round) {
    const Batch* batch = nullptr;
    std::string fault;
    try {
      batch = loader.next();
    } catch (const std::runtime_error& error) {
      fault = error.what();
    }
    std::vector<int64_t> mine = batch != nullptr ? batch->indices : std::vector<int64_t>();
    if (!fault.empty() || !pending_signal().empty()) mine = halt;
    const auto indices = exchange_values(team, what, std::move(mine));
    if (std::ranges::count(indices, halt) > 0) {
      fault = std::ranges::max(team.exchange(what, fault));
      if (!fault.empty()) throw BadEvaluationData(fault);
      return false;
    }
    const auto features = exchange_values(team, what, features_of(session, batch));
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
  if (out.labels.empty()) throw BadEvaluationData(data.subject() + " has no good image to evaluate");
  return true;
}

}  // namespace core

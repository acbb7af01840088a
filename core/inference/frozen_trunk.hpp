// The trunk that `eval` or `embed` is pointed at, with the settings that say how it sees images.
#pragma once

#include "core/config/config_reader.hpp"
#include "core/data/views/transform.hpp"
#include "core/model/encoder.hpp"
#include "core/model/weights.hpp"
#include "core/ranks/rank_info.hpp"

namespace core {

struct TrunkRequest {
  fs::path path;     // an output folder or a checkpoint; or a config, for the trunk that it would start from
  std::string from;  // as `weights_of` takes it
  Names sets;
  std::string stand_in_data{};  // for a config without data.train
};

struct FrozenTrunk {
  Settings settings;  // with data.test, both evaluations are on unless `sets` or a config turn them off
  InputFormat format;
  std::optional<Weights> weights;  // empty for a config
  std::optional<int64_t> step;
  fs::path source;       // the checkpoint or the config
  RankInfo rank_info{};  // of this process

  // Loads LibTorch.
  std::unique_ptr<Encoder> load() const;

  int threads() const;
};

// Refuses with every problem that it can find without LibTorch.
FrozenTrunk open_trunk(const TrunkRequest& request, ConfigReader& reader);

// Whether the trunk can take these images, as far as opening them has shown.
void check_usable(const FrozenTrunk& trunk, const Dataset& data, Problems& problems);

}  // namespace core

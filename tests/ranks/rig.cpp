#include "tests/ranks/rig.hpp"

#include <cmath>
#include <sstream>

#include "core/store/checkpoint.hpp"

namespace support {

Words sets(const Words& assignments) {
  Words flags;
  for (const std::string& assignment : assignments) flags.insert(flags.end(), {"--set", assignment});
  return flags;
}

Words replicated(int ranks) { return {"--no-rehearsal", "--ranks", std::to_string(ranks)}; }

Words sharded(int ranks) { return replicated(ranks) + sets({"train.parallel=shard"}); }

Words on_rank(const std::string& cues) {
  return Words{"--plugins", test_hook("on_rank")} + sets({"plugins.on_rank.cues=[" + cues + "]"});
}

Ranks::Ranks() { write("run.yaml", read("run.yaml") + "optimizer: {name: sgd, lr: 0.01}\n"); }

Words Ranks::seen(int rank, const std::string& event, const std::string& out) const {
  Words rests;
  std::istringstream log(read(out + "/events-" + std::to_string(rank) + ".txt"));
  for (std::string line; std::getline(log, line);) {
    if (line.starts_with(event + " ")) rests.push_back(line.substr(event.size() + 1));
  }
  return rests;
}

void Ranks::expect_same_state(const std::string& out, const std::string& expected, double tolerance) const {
  const core::Checkpoint found = core::find_checkpoint(path(out));
  const core::Checkpoint wanted = core::find_checkpoint(path(expected));
  ASSERT_EQ(core::keys_of(found.content.tensors), core::keys_of(wanted.content.tensors));
  for (const auto& [name, tensor] : wanted.content.tensors) {
    const core::TensorView& other = found.content.tensors.at(name);
    ASSERT_EQ(other.shape, tensor.shape) << name;
    double size = 0;
    double error = 0;
    for (int64_t i = 0; i < tensor.count(); ++i) {
      const bool is_float = tensor.element == core::Element::kFloat32;
      const double value = is_float ? tensor.floats()[i] : static_cast<double>(tensor.ints()[i]);
      size += value * value;
      error += std::pow(value - (is_float ? other.floats()[i] : static_cast<double>(other.ints()[i])), 2);
    }
    // The floor is for what is zero but for rounding, such as the gradient of a bias before a norm.
    EXPECT_LE(std::sqrt(error), tolerance * (std::sqrt(size) + 0.05)) << name << " in " << out;
  }
}

void Ranks::expect_same_metrics(const std::string& out, const std::string& expected, double tolerance) const {
  const std::vector<Json> found = metrics(out);
  const std::vector<Json> wanted = metrics(expected);
  ASSERT_EQ(found.size(), wanted.size());
  for (size_t line = 0; line < wanted.size(); ++line) {
    ASSERT_EQ(found[line].size(), wanted[line].size()) << found[line];
    for (const auto& [name, value] : wanted[line].items()) {
      const Json& other = found[line].at(name);
      if (name == "images_per_s" || (value.is_null() && other.is_null())) continue;
      EXPECT_NEAR(other.get<double>(), value.get<double>(), tolerance * std::abs(value.get<double>()))
          << name << " at step " << line + 1 << " in " << out;
    }
  }
}

std::vector<int> Ranks::processes() const {
  std::vector<int> ids;
  for (const fs::path& entry : fs::directory_iterator("/proc")) {
    std::error_code gone;
    const int id = static_cast<int>(std::strtol(entry.filename().c_str(), nullptr, 10));
    if (id > 0 && fs::equivalent(entry / "cwd", path(), gone)) ids.push_back(id);
  }
  return ids;
}

}  // namespace support

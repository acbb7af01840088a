// A config as the trainer uses it. The `plugins` section is read by core/hooks, against the hooks' manifests.
#pragma once

#include <map>

#include "core/config/keys.hpp"

namespace core {

// A method, trunk, optimizer or view operation, with its keys.
struct Component {
  std::string name;
  Options options;
  Origin origin{};
  std::string section{};  // where a method, trunk or optimizer stands, such as method.teacher
};

constexpr int64_t kMaxViewSize = 4096;

// One of the pictures that are made of each image.
struct View {
  std::vector<Component> operations{};
  int64_t pixels = 0;    // its side, if that was given in pixels
  double share = 1;      // or else as a share of data.image_size,
  int64_t multiple = 1;  // which, unless it is all of it, is rounded to a multiple of this

  int64_t size(int64_t image_size) const;

  // Its `normalize`, or null.
  const Component* normalization() const;
};

// The section `eval`. Each score that is off is empty.
struct EvalSettings {
  std::optional<Options> knn;
  std::optional<Options> linear;
  std::optional<Options> few_labels;
  std::optional<Options> retrieval;
  bool rank_me = false;
  bool baseline = false;
  bool from_teacher = false;
  std::optional<int64_t> max_images;

  bool needs_labels() const { return knn || linear || few_labels || retrieval; }
  bool is_on() const { return needs_labels() || rank_me; }

  // The metrics, without those of the baseline.
  Names scores() const;
};

struct Settings {
  uint64_t seed = 0;
  Options data;
  Component method;
  std::vector<View> views;  // with their repeats written out
  Component trunk;
  std::optional<Component> teacher;  // a frozen one, which is a trunk
  Component optimizer;
  Options train;
  EvalSettings eval;
  std::vector<Component> modules;  // each is named by its pattern
  Options rehearsal;

  std::map<std::string, double> knobs;  // their configured values
  Node written;                         // the resolved config, without `plugins`
  bool reads_weights = true;            // false where a checkpoint is about to replace them

  // What the loop and the evaluations write.
  Names metrics() const;
};

// Gives settings that can be used for further checks even if there are problems.
Settings read_settings(const Node& config, Problems& problems);

// Whether weights are named as hf:ORG/NAME.
inline bool is_hub_name(std::string_view path) { return path.starts_with("hf:"); }

bool skips_bad_images(const Settings& settings);

}  // namespace core

#include <fmt/format.h>

#include <algorithm>

#include "core/base/progress.hpp"
#include "core/base/signals.hpp"
#include "core/data/splits.hpp"
#include "core/inference/feature_writer.hpp"
#include "core/model/scores.hpp"
#include "tools/cli/models/commands.hpp"

namespace cli {
namespace {

using core::Dataset;
using core::Json;

core::Splits open_scored(const core::FrozenTrunk& trunk) {
  const core::Settings& settings = trunk.settings;
  if (!settings.eval.is_on() && !settings.data.has("test") && !settings.data.has("holdout")) {
    throw core::Refusal(
        core::Problem{"data.test is not set, expected labelled images to score on",
                      "add --set data.test=PATH, and --set data.eval_train=PATH if data.train has no labels"});
  }
  if (!settings.eval.is_on()) {
    throw core::Refusal(core::Problem{"eval.knn and eval.linear are both off, so there is nothing to score",
                                      "turn one on, as in --set eval.linear=on"});
  }
  core::Problems problems;
  core::Names warnings;
  core::InputFormat format = trunk.format;
  core::Splits splits = core::open_splits(settings, format, problems, warnings);
  refuse_if_any(problems);
  for (const std::string& doubt : warnings) core::tell("warning: " + doubt);
  for (Dataset* data : {splits.eval_train.get(), splits.eval_test.get()}) {
    if (data != nullptr) data->load();
  }
  return splits;
}

// The features stay in their file, of which the kernel keeps in memory what it has room for.
class Embedded {
 public:
  Embedded(const core::FrozenTrunk& trunk, core::Encoder& encoder, const Dataset& data, const core::fs::path& file)
      : width_(encoder.feature_size()) {
    core::FeatureWriter writer(trunk, encoder, data, {0, data.size()}, file);
    core::Progress progress("embedding data." + file.filename().string(), data.size(), "image");
    while (const core::Batch* batch = writer.next()) {
      labels_.insert(labels_.end(), batch->labels.begin(), batch->labels.end());
      progress.advance(std::ssize(batch->labels));
    }
    progress.finish();
    if (labels_.empty()) throw std::runtime_error(data.subject() + " has no good image");
    file_.emplace(file);
  }

  int64_t size() const { return std::ssize(labels_); }
  core::LabelledFeatures view() const {
    return {core::TensorView::row_major(const_cast<char*>(file_->bytes().data()), core::Element::kFloat32,
                                        {size(), width_}),
            labels_};
  }

 private:
  int64_t width_;
  std::vector<int64_t> labels_;
  std::optional<core::MappedFile> file_;
};

Json score(const core::FrozenTrunk& trunk, core::Encoder& encoder, const core::Splits& splits) {
  const core::ScratchFolder scratch;
  std::optional<Embedded> train;
  if (splits.eval_train) train.emplace(trunk, encoder, *splits.eval_train, scratch.path() / "train");
  const Embedded test(trunk, encoder, *splits.eval_test, scratch.path() / (splits.test ? "test" : "train"));
  Json result = {{"trunk", trunk.source.string()},
                 {"step", trunk.step.value_or(0)},
                 {"train_images", train ? train->size() : 0},
                 {"test_images", test.size()}};
  for (const core::Score& each : core::scores_for(trunk.settings.eval, false)) {
    const bool is_in_blocks = each.kind == core::Score::Kind::kByNeighbours && train;
    core::Progress progress(each.name, is_in_blocks ? core::knn_blocks(train->size(), test.size()) : 0,
                            is_in_blocks ? "block" : "round");
    const auto values = each.values({encoder, train ? train->view() : core::LabelledFeatures{}, test.view(), [&] {
                                       progress.advance(1);
                                       return !core::pending_signal().empty();
                                     }});
    if (!values) throw core::Interrupted(core::pending_signal());
    if (each.kind != core::Score::Kind::kOfAll) progress.finish();
    result[each.name] = core::mean_of(*values);
  }
  return result;
}

}  // namespace

int evaluate(const Arguments& arguments) {
  const core::FrozenTrunk trunk = open_trunk(arguments);
  const core::Splits splits = open_scored(trunk);
  const std::unique_ptr<core::Encoder> encoder = trunk.load();
  return run_to_end([&] {
    const Json result = score(trunk, *encoder, splits);
    if (arguments.has("json")) return print_json(result);
    print(fmt::format("{} {} {}, on {}", trunk.settings.trunk.name, trunk.step ? "in" : "at the start of",
                      core::shown(trunk.source), core::counted(result["test_images"], "test image")));
    for (const std::string& metric : trunk.settings.eval.scores())
      print(fmt::format("  {:<20} {:.4g}", metric, result[metric].get<double>()));
  });
}

}  // namespace cli

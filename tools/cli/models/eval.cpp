#include <fmt/format.h>

#include <algorithm>

#include "core/base/signals.hpp"
#include "core/data/doubts.hpp"
#include "core/inference/feature_writer.hpp"
#include "core/inference/progress.hpp"
#include "tools/cli/models/commands.hpp"

namespace cli {
namespace {

using core::Dataset;
using core::Json;

struct Splits {
  std::unique_ptr<Dataset> train;
  std::unique_ptr<Dataset> test;
};

Splits open_splits(const core::FrozenTrunk& trunk) {
  const core::Settings& settings = trunk.settings;
  if (!settings.data.has("test")) {
    throw core::Refusal(core::Problem{"data.test is not set, expected labelled images to score on",
                                      "add --set data.test=PATH, and --set data.train=PATH if those have no labels"});
  }
  if (!settings.knn && !settings.linear) {
    throw core::Refusal(core::Problem{"eval.knn and eval.linear are both off, so there is nothing to score",
                                      "turn one on, as in --set eval.linear=on"});
  }
  core::Problems problems;
  const auto open = [&](const char* key, std::unique_ptr<Dataset>& data) {
    data = core::open_split(settings.data, key);
    check_usable(trunk, *data, problems);
    if (data->why_unlabelled().empty()) return;
    problems.push_back(data->unlabelled_problem(fmt::format("name labelled images with --set data.{}=PATH", key)));
  };
  Splits splits;
  collect(problems, [&] { open("train", splits.train); });
  collect(problems, [&] { open("test", splits.test); });
  refuse_if_any(problems);
  splits.test->match_labels_to(*splits.train);
  for (const std::string& doubt : doubts_about(*splits.train, splits.test.get(), settings.views, problems))
    core::tell("warning: " + doubt);
  refuse_if_any(problems);
  splits.train->load();
  splits.test->load();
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

// `score` takes an ShouldCancel, each call of which is one more `unit` of work.
template <class Score>
auto with_progress(const std::string& task, int64_t total, const std::string& unit, const Score& score) {
  core::Progress progress(task, total, unit);
  const auto result = score([&] {
    progress.advance(1);
    return !core::pending_signal().empty();
  });
  if (!result) throw core::Interrupted(core::pending_signal());
  progress.finish();
  return *result;
}

Json score(const core::FrozenTrunk& trunk, core::Encoder& encoder, const Splits& splits) {
  const core::ScratchFolder scratch;
  const Embedded train(trunk, encoder, *splits.train, scratch.path() / "train");
  const Embedded test(trunk, encoder, *splits.test, scratch.path() / "test");
  Json result = {{"trunk", trunk.source.string()},
                 {"step", trunk.step.value_or(0)},
                 {"train_images", train.size()},
                 {"test_images", test.size()}};
  if (const std::optional<core::Options>& knn = trunk.settings.knn) {
    const int64_t blocks = core::knn_blocks(train.size(), test.size());
    result["knn/top1"] = with_progress("kNN", blocks, "block", [&](const core::ShouldCancel& should_cancel) {
                           return encoder.knn(train.view(), test.view(), std::min(knn->integer("k"), train.size()),
                                              knn->number("temperature"), should_cancel);
                         }).top1;
  }
  if (const std::optional<core::Options>& probe = trunk.settings.linear) {
    result["linear/top1"] = with_progress("linear probe", 0, "round", [&](const core::ShouldCancel& should_cancel) {
      return encoder.linear_probe(train.view(), test.view(), probe->integer("iterations"),
                                  probe->number("weight_decay"), should_cancel);
    });
  }
  return result;
}

}  // namespace

int evaluate(const Arguments& arguments) {
  const core::FrozenTrunk trunk = open_trunk(arguments);
  const Splits splits = open_splits(trunk);
  const std::unique_ptr<core::Encoder> encoder = trunk.load();
  return run_to_end([&] {
    const Json result = score(trunk, *encoder, splits);
    if (arguments.has("json")) return print_json(result);
    print(fmt::format("{} {} {}, on {}", trunk.settings.trunk.name, trunk.step ? "in" : "at the start of",
                      core::shown(trunk.source), core::counted(result["test_images"], "test image")));
    for (const char* metric : {"knn/top1", "linear/top1"}) {
      if (result.contains(metric)) print(fmt::format("  {:<20} {:.4g}", metric, result[metric].get<double>()));
    }
  });
}

}  // namespace cli

#include "core/train/evaluator.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/base/digest.hpp"
#include "core/base/signals.hpp"
#include "core/config/yaml.hpp"
#include "core/model/scores.hpp"
#include "core/train/eval_pictures.hpp"
#include "core/train/score_changes.hpp"

namespace core {
namespace {

constexpr int64_t kRehearsalTestImages = 8;
constexpr int64_t kShownQueries = 8;
constexpr int64_t kShownNeighbours = 8;

// All that a score depends on but the weights.
std::string digest_of_scoring(const Plan& plan) {
  Node eval = plan.config["eval"];
  Node knn = eval["knn"];
  for (const char* key : {"every_epochs", "every_steps"}) knn.erase(key);
  eval.set("knn", knn);
  eval.set("normalize", plan.settings.views[0].normalization() != nullptr
                            ? plan.settings.views[0].normalization()->options.written()
                            : Node{});
  return digest_of({to_yaml(eval), plan.eval_test->identity(), plan.eval_train ? plan.eval_train->identity() : "",
                    fmt::format("{} {}", plan.format.size, plan.settings.data.number("eval_crop"))});
}

class Evaluation {
 public:
  explicit Evaluation(const Evaluator::Uses& uses)
      : use_(uses), plan_(uses.plan), is_rehearsal_(uses.setup.is_rehearsal) {}

  bool score(const std::vector<Score>& scores) {
    return use_.state.timings.measure(Phase::kEval, [&] {
      return (!plan_.eval_train || embed(*plan_.eval_train, use_.setup.schedule.images, train_)) &&
             embed(*plan_.eval_test, kRehearsalTestImages, test_) &&
             std::ranges::all_of(scores, [&](const Score& each) { return take(each); });
    });
  }

  void announce_as_baseline() {
    Position& position = use_.state.position;
    position.baseline_of = digest_of_scoring(plan_);
    std::string line = "before training:";
    for (const auto& [name, values] : values_) {
      use_.scalars.write("baseline/" + name, (position.changes[name] = change_from(values)).before);
      line += fmt::format("  {} {:.4g}", name, mean_of(values));
    }
    if (use_.world.is_first() && !is_rehearsal_) tell(line);
    log_pictures("start");
  }

  void announce() {
    ScoreChanges& changes = use_.state.position.changes;
    for (const auto& [name, values] : values_) {
      use_.scalars.write(name, mean_of(values));
      if (changes.contains(name)) note_newest(changes[name], values, use_.state.run.step);
    }
    if (!changes.empty()) {
      std::string text;
      for (const std::string& line : changes_as_lines(changes)) text += line + '\n';
      use_.media.add({"text", text}, "eval/all_scores", use_.scalars.step);
      log_pictures("trained");
    }
    use_.tensors.show_evaluation("eval.features", test_.view().features);
    use_.tensors.show_evaluation(
        "eval.labels", TensorView::row_major(test_.labels.data(), Element::kInt64, {std::ssize(test_.labels)}));
    if (plan_.settings.eval.knn) show_neighbours(*plan_.settings.eval.knn);
    use_.callbacks.fire(Event::on_eval);
  }

  ~Evaluation() { use_.tensors.end_evaluation(); }

 private:
  bool embed(const Dataset& data, int64_t most_in_rehearsal, EvalFeatures& out) const {
    const int64_t count = is_rehearsal_ ? std::min(most_in_rehearsal, data.size()) : data.size();
    const EvalPass pass{data, count, use_.setup.schedule.micro_batch_size(), use_.state.run.step};
    return embed_on_all_ranks(use_.engine, use_.world, plan_, pass, out);
  }

  // Where it can be, each rank scores its share of the test images, and otherwise the first scores them all. What a
  // rank sends starts with a mark, which it leaves out if a signal has cut it short.
  bool take(const Score& score) {
    World& world = use_.world;
    const int64_t images = std::ssize(test_.labels);
    const Share own =
        score.kind == Score::Kind::kByNeighbours ? world.share(images) : Share{0, world.is_first() ? images : 0};
    const auto is_cancelled = [&] {
      world.note_progress();
      return !pending_signal().empty();
    };
    std::optional<std::vector<double>> mine = std::vector<double>();
    if (own.count > 0) mine = score.values({use_.engine, train_.view(), test_.view(own), is_cancelled});
    if (mine) mine->insert(mine->begin(), 1);
    std::vector<double>& all = values_[score.name];
    for (const std::vector<double>& theirs : all_gather_values(world, at_step(world, score.name, use_.state.run.step),
                                                               mine.value_or(std::vector<double>()))) {
      if (theirs.empty()) return false;
      all.insert(all.end(), theirs.begin() + 1, theirs.end());
    }
    return true;
  }

  void log_pictures(const std::string& when) {
    if (!plan_.any_hook_needs("host.media")) return;
    for (auto& [name, picture] : draw_eval_pictures(use_.engine, plan_, test_))
      use_.media.add(std::move(picture), fmt::format("eval/{}/{}", name, when), use_.scalars.step);
  }

  void show_neighbours(const Options& knn) {
    const int64_t queries = std::min<int64_t>(kShownQueries, std::ssize(test_.labels));
    const int64_t k = std::min({kShownNeighbours, knn.integer("k"), std::ssize(train_.labels)});
    const Neighbours found = use_.engine.knn(train_.view(), test_.view({0, queries}), k, 1, {}).value();
    if (std::isnan(found.top1)) return;
    const std::vector<int64_t>& nearest = found.nearest;
    const int64_t across = 1 + k;
    const InputFormat format = plan_.format;
    pictures_.resize(static_cast<size_t>(queries * across * format.floats()));
    for (int64_t cell = 0; cell < queries * across; ++cell) {
      const int64_t query = cell / across;
      const Dataset& data = cell % across == 0 ? *plan_.eval_test : *plan_.eval_train;
      const int64_t index =
          cell % across == 0 ? test_.indices[query] : train_.indices[nearest[(query * k) + (cell % across) - 1]];
      std::vector<float> one = plain_view(data, index, format);
      const TensorView made = as_images(one.data(), 1, format);
      copy(TensorView::row_major(&pictures_[cell * format.floats()], Element::kFloat32, made.shape), made);
      picture_labels_.push_back(data.label(index));
    }
    use_.tensors.show_evaluation("eval.neighbors",
                                 TensorView::row_major(pictures_.data(), Element::kFloat32,
                                                       {queries, across, format.channels, format.size, format.size}));
    use_.tensors.show_evaluation("eval.neighbor_labels",
                                 TensorView::row_major(picture_labels_.data(), Element::kInt64, {queries, across}));
  }

  const Evaluator::Uses& use_;
  const Plan& plan_;
  bool is_rehearsal_;
  EvalFeatures train_;
  EvalFeatures test_;
  std::map<std::string, std::vector<double>> values_;  // by score
  std::vector<float> pictures_;
  std::vector<int64_t> picture_labels_;
};

}  // namespace

// The rehearsal has one within an epoch if the real run may.
bool Evaluator::is_due_by_steps() const {
  const std::optional<Options>& knn = use_.plan.settings.eval.knn;
  const std::optional<int64_t> every = knn ? knn->integer_if_given("every_steps") : std::nullopt;
  const int64_t step = use_.state.run.step;
  if (use_.setup.is_rehearsal && step == 1 && (every || use_.plan.any_hook_needs("host.evaluate"))) return true;
  return every && step % *every == 0;
}

bool Evaluator::score_baseline() {
  const EvalSettings& eval = use_.plan.settings.eval;
  Position& position = use_.state.position;
  if (position.step > 0 || !use_.setup.only_steps.empty()) {
    if (eval.baseline && position.baseline_of == digest_of_scoring(use_.plan)) return true;
    position.changes.clear();
    if (eval.baseline && use_.world.is_first() && !use_.setup.is_rehearsal)
      tell(
          "warning: this run has no baseline for the present images and keys, so its scores cannot be compared with "
          "one");
    return true;
  }
  if (!eval.baseline) return true;
  Evaluation evaluation(use_);
  if (!evaluation.score(scores_for(eval, use_.setup.is_rehearsal))) return false;
  evaluation.announce_as_baseline();
  return true;
}

bool Evaluator::evaluate_if_due() {
  const EvalSettings& eval = use_.plan.settings.eval;
  const sslrun_run& run = use_.state.run;
  const bool is_last = run.step == run.steps;
  const bool is_due = use_.state.position.evaluation_is_due || use_.setup.is_rehearsal || !eval.knn ||
                      run.epoch % eval.knn->integer("every_epochs") == 0;
  std::vector<Score> scores = scores_for(eval, use_.setup.is_rehearsal);
  std::erase_if(scores,
                [&](const Score& score) { return !is_last && (!is_due || score.kind == Score::Kind::kByProbe); });
  if (scores.empty()) return true;
  Evaluation evaluation(use_);
  if (!evaluation.score(scores)) return false;
  evaluation.announce();
  return true;
}

}  // namespace core

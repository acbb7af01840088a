#include "core/train/evaluator.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/signals.hpp"
#include "core/train/eval_features.hpp"

namespace core {
namespace {

constexpr int64_t kRehearsalTestImages = 8;
constexpr int64_t kRehearsalIterations = 2;
constexpr int64_t kShownQueries = 8;
constexpr int64_t kShownNeighbours = 8;

class Evaluation {
 public:
  explicit Evaluation(const Evaluator::Uses& uses)
      : use_(uses), plan_(uses.plan), is_rehearsal_(uses.setup.is_rehearsal) {}

  bool score(bool with_knn, bool with_probe) {
    const int64_t test_images = is_rehearsal_ ? std::min(kRehearsalTestImages, plan_.test->size()) : plan_.test->size();
    return embed(*plan_.train, std::min(use_.setup.schedule.images, plan_.train->size()), train_) &&
           embed(*plan_.test, test_images, test_) && (!with_knn || vote_by_neighbours()) &&
           (!with_probe || fit_probe());
  }

  void announce() {
    if (neighbours_) use_.scalars.write("knn/top1", neighbours_->top1);
    if (linear_) use_.scalars.write("linear/top1", *linear_);
    use_.tensors.show_evaluation("eval.features", test_.view().features);
    use_.tensors.show_evaluation(
        "eval.labels", TensorView::row_major(test_.labels.data(), Element::kInt64, {std::ssize(test_.labels)}));
    if (neighbours_ && !neighbours_->nearest.empty()) show_neighbours(neighbours_->nearest);
    use_.callbacks.fire(Event::on_eval);
  }

  ~Evaluation() { use_.tensors.end_evaluation(); }

 private:
  bool embed(const Dataset& data, int64_t count, EvalFeatures& out) const {
    const EvalPass pass{data, count, use_.setup.schedule.micro_batch_size(), use_.state.run.step};
    return embed_on_all_ranks(use_.engine, use_.world, plan_, pass, out);
  }

  bool is_cancelled() const {
    use_.world.note_progress();
    return !pending_signal().empty();
  }

  // Each rank scores its share of the test images. It sends its hits, and then the neighbours of those that are shown.
  bool vote_by_neighbours() {
    const Options& knn = plan_.settings.knn.value();
    k_ = std::min<int64_t>(knn.integer("k"), std::ssize(train_.labels));
    const Share own = use_.world.share(std::ssize(test_.labels));
    std::optional<Neighbours> found = Neighbours{};
    if (own.count > 0) {
      found = use_.engine.knn(train_.view(), test_.view(own), k_, knn.number("temperature"),
                              [this] { return is_cancelled(); });
    }
    std::vector<double> mine;
    if (found) {
      mine = {std::round(found->top1 * static_cast<double>(own.count))};
      const int64_t shown = std::min(std::ssize(found->nearest), std::max<int64_t>(0, kShownQueries - own.first) * k_);
      mine.insert(mine.end(), found->nearest.begin(), found->nearest.begin() + shown);
    }
    Neighbours all{};
    for (const std::vector<double>& theirs :
         all_gather_values(use_.world, at_step(use_.world, "kNN", use_.state.run.step), mine)) {
      if (theirs.empty()) return false;
      all.top1 += theirs[0];
      all.nearest.insert(all.nearest.end(), theirs.begin() + 1, theirs.end());
    }
    all.top1 /= static_cast<double>(test_.labels.size());
    if (std::isnan(all.top1)) all.nearest.clear();
    neighbours_ = std::move(all);
    return true;
  }

  bool fit_probe() {
    const Options& probe = plan_.settings.linear.value();
    if (use_.world.is_first()) {
      linear_ = use_.engine.linear_probe(train_.view(), test_.view(),
                                         is_rehearsal_ ? kRehearsalIterations : probe.integer("iterations"),
                                         probe.number("weight_decay"), [this] { return is_cancelled(); });
    }
    const std::vector<double> mine(linear_ ? 1 : 0, linear_.value_or(0));
    const std::vector<double> first =
        all_gather_values(use_.world, at_step(use_.world, "the linear probe", use_.state.run.step), mine).front();
    if (!first.empty()) linear_ = first[0];
    return !first.empty();
  }

  void show_neighbours(const std::vector<int64_t>& nearest) {
    const int64_t queries = std::min<int64_t>(kShownQueries, std::ssize(test_.labels));
    const int64_t across = 1 + std::min(kShownNeighbours, k_);
    const InputFormat format = plan_.format;
    pictures_.resize(static_cast<size_t>(queries * across * format.floats()));
    for (int64_t cell = 0; cell < queries * across; ++cell) {
      const int64_t query = cell / across;
      const Dataset& data = cell % across == 0 ? *plan_.test : *plan_.train;
      const int64_t index =
          cell % across == 0 ? test_.indices[query] : train_.indices[nearest[(query * k_) + (cell % across) - 1]];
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
  int64_t k_ = 0;
  std::optional<Neighbours> neighbours_;
  std::optional<double> linear_;
  std::vector<float> pictures_;
  std::vector<int64_t> picture_labels_;
};

}  // namespace

// The rehearsal has one within an epoch if the real run may.
bool Evaluator::is_due_by_steps() const {
  const std::optional<Options>& knn = use_.plan.settings.knn;
  const std::optional<int64_t> every = knn ? knn->integer_if_given("every_steps") : std::nullopt;
  const int64_t step = use_.state.run.step;
  if (use_.setup.is_rehearsal && step == 1 && (every || use_.plan.any_hook_needs("host.evaluate"))) return true;
  return every && step % *every == 0;
}

bool Evaluator::evaluate_if_due() {
  const Settings& settings = use_.plan.settings;
  const sslrun_run& run = use_.state.run;
  const bool is_last = run.step == run.steps;
  const bool with_knn = settings.knn && (is_last || use_.state.position.evaluation_is_due || use_.setup.is_rehearsal ||
                                         run.epoch % settings.knn->integer("every_epochs") == 0);
  const bool with_probe = settings.linear && is_last;
  if (!with_knn && !with_probe) return true;
  Evaluation evaluation(use_);
  if (!use_.state.timings.measure(Phase::kEval, [&] { return evaluation.score(with_knn, with_probe); })) return false;
  evaluation.announce();
  return true;
}

}  // namespace core

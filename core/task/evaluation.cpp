#include "core/task/evaluation.hpp"

#include <algorithm>

#include "core/task/signals.hpp"

namespace core {
namespace {

constexpr int64_t kRehearsalTestImages = 8;
constexpr int64_t kRehearsalIterations = 2;
constexpr int64_t kShownQueries = 8;
constexpr int64_t kShownNeighbours = 8;

bool is_signalled() { return !pending_signal().empty(); }

struct Embedded {
  std::vector<float> values;
  std::vector<int64_t> indices;  // images that were skipped have no row
  std::vector<int64_t> labels;
  int64_t width = 0;

  LabelledFeatures view() {
    return {TensorView::row_major(values.data(), Element::kFloat32, {std::ssize(labels), width}), labels};
  }
};

class Evaluation {
 public:
  explicit Evaluation(Session& session)
      : session_(session), plan_(session.plan), is_rehearsal_(session.stage.is_rehearsal) {}

  bool score(bool with_knn, bool with_probe) {
    const int64_t test_images = is_rehearsal_ ? std::min(kRehearsalTestImages, plan_.test->size()) : plan_.test->size();
    if (!embed(*plan_.train, std::min(session_.stage.schedule.images, plan_.train->size()), train_) ||
        !embed(*plan_.test, test_images, test_))
      return false;
    if (with_knn) {
      const Options& knn = plan_.settings.knn.value();
      k_ = std::min<int64_t>(knn.integer("k"), std::ssize(train_.labels));
      neighbours_ = session_.engine->knn(train_.view(), test_.view(), k_, knn.number("temperature"), is_signalled);
      if (!neighbours_) return false;
    }
    if (!with_probe) return true;
    const Options& probe = plan_.settings.linear.value();
    linear_ = session_.engine->linear_probe(train_.view(), test_.view(),
                                            is_rehearsal_ ? kRehearsalIterations : probe.integer("iterations"),
                                            probe.number("weight_decay"), is_signalled);
    return linear_.has_value();
  }

  void announce() {
    if (neighbours_) session_.write_metric("knn/top1", neighbours_->top1);
    if (linear_) session_.write_metric("linear/top1", *linear_);
    session_.lent["eval.features"] = test_.view().features;
    session_.lent["eval.labels"] =
        TensorView::row_major(test_.labels.data(), Element::kInt64, {std::ssize(test_.labels)});
    if (neighbours_ && !neighbours_->nearest.empty()) lend_neighbours(neighbours_->nearest);
    session_.fire(Event::on_eval);
  }

  ~Evaluation() { session_.lent.clear(); }

 private:
  bool embed(const Dataset& data, int64_t count, Embedded& out) const {
    const int64_t batch_size = session_.stage.schedule.batch_size / session_.stage.schedule.parts;
    SteadyLoader loader(data, plan_.settings, plan_.format, {0, count, batch_size, plan_.workers});
    out.width = session_.engine->feature_size();
    out.values.resize(static_cast<size_t>(count * out.width));
    for (const Batch* batch = nullptr; !is_signalled() && (batch = loader.next()) != nullptr;) {
      session_.engine->embed(batch->views[0], &out.values[out.labels.size() * out.width]);
      out.indices.insert(out.indices.end(), batch->indices.begin(), batch->indices.end());
      out.labels.insert(out.labels.end(), batch->labels.begin(), batch->labels.end());
    }
    if (out.labels.empty() && !is_signalled())
      throw std::runtime_error(data.subject() + " has no good image to evaluate");
    return !is_signalled();
  }

  void lend_neighbours(const std::vector<int64_t>& nearest) {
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
    session_.lent["eval.neighbours"] = TensorView::row_major(
        pictures_.data(), Element::kFloat32, {queries, across, format.channels, format.size, format.size});
    session_.lent["eval.neighbour_labels"] =
        TensorView::row_major(picture_labels_.data(), Element::kInt64, {queries, across});
  }

  Session& session_;
  const Plan& plan_;
  bool is_rehearsal_;
  Embedded train_;
  Embedded test_;
  int64_t k_ = 0;
  std::optional<Neighbours> neighbours_;
  std::optional<double> linear_;
  std::vector<float> pictures_;
  std::vector<int64_t> picture_labels_;
};

}  // namespace

bool evaluate(Session& session) {
  const Settings& settings = session.plan.settings;
  const bool is_last = session.run.step == session.run.steps;
  const bool with_knn = settings.knn && (is_last || session.stage.is_rehearsal ||
                                         session.run.epoch % settings.knn->integer("every_epochs") == 0);
  const bool with_probe = settings.linear && is_last;
  if (!with_knn && !with_probe) return true;
  Evaluation evaluation(session);
  if (!session.timings.measure(Phase::kEval, [&] { return evaluation.score(with_knn, with_probe); })) return false;
  evaluation.announce();
  return true;
}

}  // namespace core

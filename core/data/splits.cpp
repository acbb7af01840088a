#include "core/data/splits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_set>

#include "core/data/doubts.hpp"

namespace core {
namespace {

using SharedData = std::shared_ptr<Dataset>;
using Indices = std::vector<int64_t>;

// As many as RankMe's authors take.
constexpr int64_t kMostImagesWithoutLabels = 25'600;

// It does not depend on the seed, so that runs are scored on the same images.
Indices in_fixed_shuffle(int64_t count) {
  Indices order(count);
  std::iota(order.begin(), order.end(), 0);
  Random random{0};
  for (int64_t left = count; left > 1; --left) std::swap(order[left - 1], order[random.below(left)]);
  return order;
}

SharedData subset_where(const SharedData& data, const std::function<bool(int64_t)>& is_kept) {
  Indices kept;
  for (int64_t index = 0; index < data->size(); ++index) {
    if (is_kept(index)) kept.push_back(index);
  }
  return std::ssize(kept) == data->size() ? data : std::make_shared<Dataset>(data, std::move(kept));
}

SharedData at_most(const SharedData& data, std::optional<int64_t> most) {
  if (!most || *most >= data->size()) return data;
  const Indices places = in_fixed_shuffle(data->size());
  return subset_where(data, [&](int64_t index) { return places[index] < *most; });
}

// Files are ordered by their names alone, so that adding or removing a few leaves the others on their side.
Indices in_order_of_holding_out(const Dataset& data) {
  Indices order = in_fixed_shuffle(data.size());
  if (!data.holds_files()) return order;
  std::vector<uint64_t> lots(data.size());
  for (int64_t index = 0; index < data.size(); ++index) lots[index] = Random{crc_of(data.name(index))}.next();
  std::ranges::stable_sort(order, {}, [&](int64_t index) { return lots[index]; });
  return order;
}

SharedData without_images_of(const SharedData& data, const Dataset& other) {
  std::unordered_set<std::string> theirs;
  for (int64_t index = 0; index < other.size(); ++index) theirs.insert(other.location(index));
  return subset_where(data, [&](int64_t index) { return !theirs.contains(data->location(index)); });
}

// "scene.tif" of the tile "scene.tif@256,0", which is its name in a packed file too. Empty for any other image.
std::string whole_named_in(const std::string& name) {
  const size_t at = name.find_last_not_of("0123456789,");
  const bool is_tile = at != std::string::npos && name[at] == '@' && name.find(',', at) != std::string::npos;
  return is_tile ? name.substr(0, at) : "";
}

// The first of each image's tiles. They stay together, since neighbours look alike and may overlap.
Indices first_tiles_of(const Dataset& data) {
  Indices firsts = data.contents().first_tiles;
  if (!firsts.empty()) return firsts;
  std::string last;
  for (int64_t index = 0; index < data.size(); ++index) {
    const std::string whole = whole_named_in(data.name(index));
    if (whole.empty() || whole != last) firsts.push_back(index);
    last = whole;
  }
  return firsts;
}

// That share of each class, which keeps at least one image.
std::vector<bool> held_out(const Dataset& data, double share) {
  const Indices firsts = first_tiles_of(data);
  const auto tiles_around = [&](int64_t index) {
    const auto next = std::ranges::upper_bound(firsts, index);
    return std::pair(*std::prev(next), next == firsts.end() ? data.size() : *next);
  };
  std::vector<Indices> by_class(data.classes().size());
  for (const int64_t index : in_order_of_holding_out(data)) {
    if (data.label(index) != kNoLabel && tiles_around(index).first == index)
      by_class[data.label(index)].push_back(index);
  }
  std::vector<bool> is_held(data.size());
  for (const Indices& members : by_class) {
    const int64_t count =
        std::min<int64_t>(std::llround(share * static_cast<double>(members.size())), std::ssize(members) - 1);
    for (int64_t i = 0; i < count; ++i) {
      const auto [first, end] = tiles_around(members[i]);
      std::fill(is_held.begin() + first, is_held.begin() + end, true);
    }
  }
  return is_held;
}

bool has_some_labels(const Dataset& data) {
  return !data.contents().labels.of_images.empty() && data.contents().labels.fix.empty();
}

class SplitOpener {
 public:
  SplitOpener(const Settings& settings, Problems& problems, Names& warnings)
      : settings_(settings), data_(settings.data), problems_(problems), warnings_(warnings) {}

  Splits open(InputFormat& format) {
    const SharedData train = splits_.train = open_if_named("train");
    const SharedData apart = open_if_named("eval_train");
    const SharedData test = splits_.test = open_if_named("test");
    if (!train) return splits_;
    if (format.size == 0) format = input_format(data_, *train);
    const EvalSettings& eval = settings_.eval;
    const SharedData labelled = data_.has("eval_train") ? apart : train;
    const bool tests = test && eval.is_on();
    for (const SharedData& each : {train, apart, tests ? test : nullptr}) {
      if (!each) continue;
      check_channels(*each, format.channels, problems_);
      if (!skips_bad_images(settings_)) problems_.insert(problems_.end(), each->flaws().begin(), each->flaws().end());
    }
    if (labelled && (data_.has("holdout") || (test && eval.needs_labels()))) sort_labelled(labelled);
    if (const auto doubt = doubt_of_views(*train, settings_)) warnings_.push_back(*doubt);
    if (apart) add_doubts(*train, nullptr);
    if (labelled) add_doubts(*labelled, tests ? test.get() : nullptr);
    if (eval.is_on() && splits_.test) {
      splits_.eval_test = at_most(splits_.test, eval.max_images);
    } else if (eval.is_on()) {
      splits_.eval_test = at_most(splits_.train, eval.max_images.value_or(kMostImagesWithoutLabels));
    }
    return splits_;
  }

 private:
  SharedData open_if_named(const char* key) {
    SharedData data;
    if (data_.has(key)) collect(problems_, [&] { data = open_split(data_, key); });
    return data;
  }

  void add_doubts(const Dataset& data, const Dataset* test) {
    std::ranges::move(doubts_about(data, test, settings_.views, problems_), std::back_inserter(warnings_));
  }

  void sort_labelled(const SharedData& labelled) {
    const bool can_learn = has_some_labels(*labelled);
    if (!can_learn) {
      problems_.push_back(labelled->unlabelled_problem(
          data_.has("eval_train")
              ? "put the labels there, or write eval: off"
              : "put the labels there, name labelled images with data.eval_train, or write eval: off"));
    }
    if (splits_.test && !splits_.test->why_unlabelled().empty())
      problems_.push_back(splits_.test->unlabelled_problem("put the labels there, or write eval: off"));
    if (!can_learn) return;
    std::vector<bool> is_held(labelled->size());
    if (splits_.test) {
      collect(problems_, [&] { splits_.test->match_labels_to(*labelled); });
    } else if (data_.has("holdout")) {
      is_held = held_out(*labelled, data_.number("holdout"));
      if (std::ranges::count(is_held, true) == 0) {
        problems_.push_back({fmt::format("{}data.holdout is {}, which is not one image of any class",
                                         data_["holdout"].origin.prefix(), data_.number("holdout")),
                             "raise it, or label more images"});
        return;
      }
      splits_.test = subset_where(labelled, [&](int64_t index) { return is_held[index]; });
      splits_.train = labelled == splits_.train ? subset_where(labelled, [&](int64_t index) { return !is_held[index]; })
                                                : without_images_of(splits_.train, *splits_.test);
    }
    if (!settings_.eval.needs_labels()) return;
    const SharedData known =
        subset_where(labelled, [&](int64_t index) { return labelled->label(index) != kNoLabel && !is_held[index]; });
    splits_.eval_train = at_most(known, settings_.eval.max_images);
    if (labelled->why_unlabelled().empty()) return;
    warnings_.push_back(
        fmt::format("{}: not all of its images have labels ({}), so the evaluation learns from {} of {}",
                    labelled->subject(), labelled->why_unlabelled(), known->size(), labelled->size()));
  }

  const Settings& settings_;
  const Options& data_;
  Problems& problems_;
  Names& warnings_;
  Splits splits_;
};

}  // namespace

std::vector<Dataset*> Splits::all() const {
  std::vector<Dataset*> sets;
  for (Dataset* data : {train.get(), test.get(), eval_train.get(), eval_test.get()}) {
    if (data != nullptr && std::ranges::count(sets, data) == 0) sets.push_back(data);
  }
  return sets;
}

Splits open_splits(const Settings& settings, InputFormat& format, Problems& problems, Names& warnings) {
  return SplitOpener(settings, problems, warnings).open(format);
}

}  // namespace core

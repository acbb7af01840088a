#include "core/data/dataset.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "core/base/install_paths.hpp"
#include "core/base/program.hpp"
#include "core/base/url.hpp"
#include "core/config/settings.hpp"
#include "core/data/assumptions.hpp"
#include "core/data/codecs/reader.hpp"
#include "core/data/read_ahead.hpp"
#include "core/data/sources/registry.hpp"
#include "core/data/sources/unicode.hpp"
#include "core/data/tiles.hpp"
#include "core/http/object_store.hpp"

namespace core {
namespace {

constexpr int64_t kImagesLookedAt = 32;
constexpr int64_t kSuspectsNamed = 10;

std::string starting_with(const std::string& subject, const std::string& text) {
  return subject.empty() ? text : subject + ": " + text;
}

template <class Step>
auto under_subject(const std::string& subject, const Step& step) {
  try {
    return step();
  } catch (const StoreError& error) {
    throw Refusal(Problem{starting_with(subject, error.what()), error.fix});
  } catch (const FileError& error) {
    throw Refusal(Problem{starting_with(subject, error.what()), "name " + known_sources()});
  } catch (const Refusal& refusal) {
    Problems problems = refusal.problems();
    for (Problem& problem : problems) problem.text = starting_with(subject, problem.text);
    throw Refusal(problems);
  }
}

fs::path find_named(const std::string& name, const std::string& subject) {
  const Names known = {"fashion-mnist:train", "fashion-mnist:test"};
  if (name != known[0] && name != known[1]) {
    throw Refusal(
        Problem{fmt::format("{} is {}, expected a path or one of {}", subject, in_quotes(name), listed(known)),
                "correct the name", closest_note(name, known)});
  }
  const std::string file = name == known[0] ? "train-images-idx3-ubyte" : "t10k-images-idx3-ubyte";
  const fs::path cached = cache_folder() / "data/fashion-mnist" / file;
  const fs::path debian = fs::path("/usr/share/datasets/fashion-mnist") / (file + ".gz");
  const fs::path fetcher = install_root() / "share/sslrun/fetch-fashion-mnist";
  if (std::getenv("SSLRUN_FETCH") != nullptr && !first_existing({cached, debian}))
    run_program({"bash", fetcher}, [](std::string_view) {});
  if (const std::optional<fs::path> found = first_existing({cached, debian})) return *found;
  throw Refusal(
      Problem{fmt::format("{} is {}, which has not been fetched into {}", subject, name, shown(cached.parent_path())),
              "run " + shell_word(shown(fetcher))});
}

ImageShape typical_of(std::vector<ImageShape> shapes) {
  std::ranges::stable_sort(shapes, {}, [](const ImageShape& shape) { return std::min(shape.height, shape.width); });
  ImageShape typical = shapes[shapes.size() / 2];
  // Those that most of them can become. Grey becomes any.
  const auto support = [&](const ImageShape& shape) {
    const auto fits = [&](const ImageShape& other) { return other.channels == 1 || other.channels == shape.channels; };
    return std::pair(std::ranges::count_if(shapes, fits), shape.channels);
  };
  typical.channels = std::ranges::max(shapes, {}, support).channels;
  typical.depth = std::ranges::max(shapes, {}, &ImageShape::depth).depth;
  return typical;
}

ImageShape shape_of_all(const ImageShape& stated, const PixelRules& rules, const std::string& subject) {
  try {
    return ImageReader({{}, stated, rules}).shape();
  } catch (const BadImage& bad) {
    throw Refusal(Problem{subject + " " + bad.what(), "correct that key, or name other data"});
  }
}

class SubsetSource : public ImageSource {
 public:
  SubsetSource(std::shared_ptr<Dataset> whole, std::vector<int64_t> indices)
      : whole_(std::move(whole)), indices_(std::move(indices)) {
    const Contents& all = whole_->contents();
    contents = all;
    rules = whole_->rules();
    contents.images = std::ssize(indices_);
    contents.suspects.clear();
    contents.labels.of_images.clear();
    for (int64_t index = 0; const int64_t outer : indices_) {
      if (std::ranges::binary_search(all.suspects, outer)) contents.suspects.push_back(index);
      if (!all.labels.of_images.empty()) contents.labels.of_images.push_back(all.labels.of_images[outer]);
      ++index;
    }
    const std::vector<int32_t>& labels = contents.labels.of_images;
    if (!labels.empty() && std::ranges::count(labels, kNoLabel) == 0) contents.labels.why_missing.clear();
  }

  void load() override { whole_->load(); }
  bool needs_load() const override { return whole_->needs_load(); }
  StoredImage read(int64_t index, Buffer& buffer) const override { return whole_->read(indices_[index], buffer); }
  void fetch(int64_t index) const override { whole_->fetch(indices_[index]); }
  int64_t shard_of(int64_t index) const override { return whole_->shard_of(indices_[index]); }
  int64_t sample_near(int64_t index) const override {
    const auto near = std::ranges::lower_bound(indices_, whole_->sample_near(indices_[index]));
    return std::min(near - indices_.begin(), std::ssize(indices_) - 1);
  }
  std::string place(int64_t index) const override { return whole_->place(indices_[index]); }
  std::string location(int64_t index) const override { return whole_->location(indices_[index]); }
  std::string name(int64_t index) const override { return whole_->name(indices_[index]); }

  uint32_t checksum() const override {
    return crc_of({reinterpret_cast<const char*>(indices_.data()), indices_.size() * sizeof(int64_t)},
                  whole_->checksum());
  }

 private:
  std::shared_ptr<Dataset> whole_;
  std::vector<int64_t> indices_;
};

std::unique_ptr<Dataset> open_paths(const Names& paths, const std::string& subject, const Options& options,
                                    Split split) {
  const std::string named = subject.empty() ? "the data" : subject;
  if (paths.empty() || std::ranges::count(paths, "") > 0)
    throw Refusal(Problem{named + " is empty, expected a path", "name the images"});
  std::vector<fs::path> found;
  for (const std::string& path : paths) {
    if (may_hold_secret(path)) throw Refusal(secret_in_url(named));
    found.push_back(is_named_data(path) ? find_named(path, named)
                    : is_remote(path)   ? fs::path(path)
                                        : resolve_path(path, {}));
  }
  const auto open = [&] { return cut_into_tiles(open_source(found, options, split), options); };
  return std::make_unique<Dataset>(under_subject(subject, open), subject);
}

}  // namespace

Dataset::Dataset(const std::shared_ptr<Dataset>& whole, std::vector<int64_t> indices)
    : source_(std::make_unique<SubsetSource>(whole, std::move(indices))),
      subject_(whole->subject_),
      shape_(whole->shape_),
      holds_files_(whole->holds_files_) {}

Dataset::Dataset(std::unique_ptr<ImageSource> source, std::string subject)
    : source_(std::move(source)), subject_(std::move(subject)) {
  if (size() == 0) {
    throw Refusal(Problem{
        starting_with(subject_, shown(files().back()) + " holds no images, expected " + known_formats() + " files"),
        "name other data; if it holds arrays or lists, name one of those files",
        passed_over().empty() ? Names{} : Names{passed_over()}});
  }
  if (const std::optional<ImageShape> stated = source_->shape()) {
    shape_ = shape_of_all(*stated, rules(), starting_with(subject_, "each image"));
  } else {
    try {
      look_at_some();
    } catch (const StoreError& error) {
      throw Refusal(Problem{starting_with(subject_, error.what()), error.fix});
    }
  }
}

void Dataset::look_at_some() {
  const std::vector<int64_t>& suspects = contents().suspects;
  std::set<int64_t> chosen(suspects.begin(), suspects.begin() + std::min(std::ssize(suspects), kSuspectsNamed));
  for (int64_t i = 0; i < kImagesLookedAt; ++i) chosen.insert(sample_near(i * size() / kImagesLookedAt));
  ReadAhead ahead(*this);
  ahead.add({chosen.begin(), chosen.end()});
  std::vector<ImageShape> shapes;
  std::vector<int64_t> readable;
  int64_t suspects_left = std::ssize(suspects);
  Buffer buffer;
  bool blames_a_key = true;
  for (const int64_t index : chosen) {
    try {
      const StoredImage stored = read(index, buffer);
      holds_files_ |= stored.is_file();
      shapes.push_back(ImageReader(stored).shape());
      readable.push_back(index);
    } catch (const BadImage& bad) {
      blames_a_key = blames_a_key && std::string_view(bad.what()).find(" data.") != std::string_view::npos;
      flaws_.push_back({starting_with(subject_, place(index) + " " + bad.what()), kBadImageFix});
      suspects_left -= std::ranges::binary_search(suspects, index) ? 1 : 0;
    }
  }
  if (shapes.empty()) {
    if (blames_a_key) throw Refusal(Problem{flaws_[0].text, "change that key, or name other data"});
    flaws_.resize(std::min<size_t>(flaws_.size(), kSuspectsNamed));
    for (Problem& flaw : flaws_) flaw.fix = "mend the images, or name other data; none that was tried can be read";
    throw Refusal(flaws_);
  }
  if (!flaws_.empty() && suspects_left > 0)
    flaws_.back().notes.push_back(fmt::format("and {} more that are empty or missing", suspects_left));
  shape_ = typical_of(shapes);
  for (size_t i = 0; i < shapes.size(); ++i) {
    if (shapes[i].channels == 1 || shapes[i].channels == shape_.channels) continue;
    flaws_.push_back({starting_with(subject_, fmt::format("{} has {} channels, expected the {} of most others",
                                                          place(readable[i]), shapes[i].channels, shape_.channels)),
                      kBadImageFix});
  }
}

std::string Dataset::passed_over() const {
  std::vector<std::pair<std::string, int64_t>> kinds(contents().passed_over.begin(), contents().passed_over.end());
  std::ranges::stable_sort(kinds, std::greater{}, &std::pair<std::string, int64_t>::second);
  int64_t total = 0;
  Names counts;
  for (const auto& [kind, count] : kinds) {
    total += count;
    counts.push_back(fmt::format("{} ({})", kind, count));
  }
  return total == 0 ? ""
                    : fmt::format("passed over {} {}: {}", total, total == 1 ? "entry" : "entries", listed(counts, 8));
}

const std::string& Dataset::identity() const {
  const std::scoped_lock lock(mutex_);
  if (identity_.empty()) identity_ = fmt::format("{} images, crc32 {:08x}", size(), checksum());
  return identity_;
}

const Names& Dataset::sample() const {
  const std::scoped_lock lock(mutex_);
  if (!sample_.empty() || !holds_files_ || holds_tiles()) return sample_;
  uint32_t names = 0;
  for (int64_t index = 0; index < size(); ++index) names = crc_of(name(index) + '\n', names);
  sample_.push_back(fmt::format("{:08x}", names));
  Buffer buffer;
  for (int64_t i = 0, count = std::min(size(), kImagesLookedAt); i < count; ++i) {
    try {
      sample_.push_back(fmt::format("{:08x}", crc_of(read(sample_near(i * size() / count), buffer).bytes)));
    } catch (const BadImage&) {
      sample_.emplace_back("unreadable");
    }
  }
  return sample_;
}

bool Dataset::is_same_as(const std::string& identity, const Names& sample) const {
  if (identity == this->identity()) return true;
  const Names& own = this->sample();
  if (own.empty() || own.size() != sample.size() || own[0] != sample[0]) return false;
  size_t changed = 0;
  for (size_t i = 1; i < own.size(); ++i) changed += own[i] != sample[i] ? 1 : 0;
  return 4 * changed < own.size();
}

Problem Dataset::unlabelled_problem(const std::string& usual_fix) const {
  const std::string& fix = contents().labels.fix;
  return {fmt::format("{} has no labels, which evaluation needs: {}", subject_, why_unlabelled()),
          fix.empty() ? usual_fix : fix};
}

void Dataset::match_labels_to(const Dataset& other) {
  std::map<std::string, int32_t> theirs;
  for (const std::string& name : other.classes()) theirs.emplace(composed(name), static_cast<int32_t>(theirs.size()));
  Names unknown;
  std::vector<int32_t> places;
  for (const std::string& name : classes()) {
    if (const auto found = theirs.find(composed(name)); found != theirs.end()) {
      places.push_back(found->second);
    } else {
      unknown.push_back(name);
    }
  }
  if (!unknown.empty()) {
    throw Refusal(Problem{fmt::format("{} has the class{} {}, expected only those of the training images: {}", subject_,
                                      unknown.size() == 1 ? "" : "es", listed(unknown, 8), listed(other.classes(), 8)),
                          "give each class the same name in both, or leave those images out",
                          closest_note(unknown[0], other.classes())});
  }
  Labels& labels = source_->contents.labels;
  for (int32_t& label : labels.of_images) label = label == kNoLabel ? kNoLabel : places[label];
  labels.classes = other.classes();
}

void Dataset::load() {
  if (!std::exchange(is_loaded_, true)) under_subject(subject_, [&] { source_->load(); });
}

int64_t Dataset::label(int64_t index) const {
  const std::vector<int32_t>& labels = contents().labels.of_images;
  return labels.empty() ? kNoLabel : labels[index];
}

void Dataset::tell_skipped(int64_t index, std::string_view why) const {
  const std::scoped_lock lock(mutex_);
  if (told_.insert(index).second) tell(fmt::format("warning: skipping {}, which {}", place(index), why));
}

std::unique_ptr<Dataset> open_dataset(const std::string& path, const std::string& subject, const Options& options) {
  return open_paths(split_sources(path, {}), subject, options, Split::kAny);
}

std::unique_ptr<Dataset> open_split(const Options& data_section, std::string_view key) {
  const Setting& setting = data_section[key];
  return open_paths(data_section.texts(key), setting.origin.prefix() + "data." + setting.name, data_section,
                    key == "test" ? Split::kTest : Split::kTrain);
}

bool can_convert(int64_t image_channels, int64_t input_channels) {
  return image_channels == input_channels || image_channels == 1 || (image_channels == 3 && input_channels == 1);
}

void check_channels(const Dataset& data, int64_t input_channels, Problems& problems) {
  const int64_t channels = data.shape().channels;
  if (can_convert(channels, input_channels)) return;
  problems.push_back({fmt::format("{} has {}, which cannot become the {} of data.channels", data.subject(),
                                  counted(channels, "channel"), input_channels),
                      fmt::format("set data.channels to {}, or {}", channels,
                                  rule_that_gives(data, input_channels).value_or("use other data"))});
}

}  // namespace core

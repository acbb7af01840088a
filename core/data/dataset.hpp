// A set of images with their labels, whatever it is stored in.
#pragma once

#include <mutex>
#include <set>

#include "core/config/data_section.hpp"
#include "core/data/sources/source.hpp"

namespace core {

// Opening one checks what is cheap to check. `load` does the rest, and refuses what is damaged; after it, the const
// members may be called from any thread.
class Dataset {
 public:
  // `subject` starts each refusal.
  Dataset(std::unique_ptr<ImageSource> source, std::string subject);

  // Some of another's images. `indices` rise. Loading it loads the other.
  Dataset(const std::shared_ptr<Dataset>& whole, std::vector<int64_t> indices);

  const std::string& subject() const { return subject_; }
  const Contents& contents() const { return source_->contents; }
  int64_t size() const { return contents().images; }
  std::vector<fs::path> files() const { return contents().files; }

  // Where the images differ, that of a few of them: the size of a middling one, the most channels and the most bits.
  const ImageShape& shape() const { return shape_; }
  bool holds_files() const { return holds_files_; }
  bool holds_tiles() const { return !contents().first_tiles.empty(); }

  // The images that opening it has shown to be bad.
  const Problems& flaws() const { return flaws_; }

  // "passed over 3 entries: hidden (2), .txt (1)", or nothing.
  std::string passed_over() const;

  // Of the images, wherever they lie. It is computed once, and reads little.
  const std::string& identity() const;

  // A checksum of all the files' names, and one of each of a few files. Empty unless the images are whole files.
  const Names& sample() const;

  // Whether these are the images that had that identity and sample, but for a few files that have been mended since.
  bool is_same_as(const std::string& identity, const Names& sample) const;

  uint32_t checksum() const { return source_->checksum(); }

  // The names that labels stand for.
  const Names& classes() const { return contents().labels.classes; }

  // Why not every image has a label; empty if all do.
  const std::string& why_unlabelled() const { return contents().labels.why_missing; }

  // For an evaluation that finds that. `usual_fix` is for labels that are simply not there.
  Problem unlabelled_problem(const std::string& usual_fix) const;

  // From now on, labels mean what they mean in `other`. Refuses a class that `other` lacks.
  void match_labels_to(const Dataset& other);

  void load();

  // The bytes last until `buffer` is used again. Throws BadImage.
  StoredImage read(int64_t index, Buffer& buffer) const {
    StoredImage stored = source_->read(index, buffer);
    stored.rules = rules();
    return stored;
  }
  void fetch(int64_t index) const { source_->fetch(index); }
  int64_t shard_of(int64_t index) const { return source_->shard_of(index); }
  int64_t sample_near(int64_t index) const { return source_->sample_near(index); }
  const PixelRules& rules() const { return source_->rules; }
  bool needs_load() const { return source_->needs_load(); }  // before any `read`

  int64_t label(int64_t index) const;  // -1 without one
  std::string name(int64_t index) const { return source_->name(index); }
  std::string place(int64_t index) const { return source_->place(index); }
  std::string location(int64_t index) const { return source_->location(index); }

  // Warns on stderr, the first time for each image. `why` is a BadImage's text.
  void tell_skipped(int64_t index, std::string_view why) const;

 private:
  void look_at_some();

  std::unique_ptr<ImageSource> source_;
  std::string subject_;
  ImageShape shape_;
  bool holds_files_ = false;
  Problems flaws_;
  bool is_loaded_ = false;

  mutable std::mutex mutex_;
  mutable std::string identity_;
  mutable Names sample_;
  mutable std::set<int64_t> told_;
};

// Refuses data that is missing, cut off or of an unknown kind. `path` is as a user types it, and may be a URL, a name
// such as fashion-mnist:train, or several of those with :: between them. `subject`, such as "--data", starts each
// refusal unless it is empty. `options` has the keys of source_keys(), as the config's data section does.
std::unique_ptr<Dataset> open_dataset(const std::string& path, const std::string& subject,
                                      const Options& options = source_options({}));

// `key` is "train", "eval_train" or "test".
std::unique_ptr<Dataset> open_split(const Options& data_section, std::string_view key);

// Grey becomes any number of channels, and colour becomes grey.
bool can_convert(int64_t image_channels, int64_t input_channels);

void check_channels(const Dataset& data, int64_t input_channels, Problems& problems);

constexpr const char* kBadImageFix =
    "mend or remove it, or set data.on_bad_image to skip; ssl-run data scan finds them all";

}  // namespace core

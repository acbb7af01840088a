// Telling the user what was assumed about images, and which key changes it.
#pragma once

#include "core/data/codecs/reader.hpp"
#include "core/data/dataset.hpp"

namespace core {

class AssumptionTally {
 public:
  // For each good image that was read.
  void add(int64_t index, bool has_alpha, const Assumed& assumed);

  // One for each kind of assumption, without the data's subject.
  Names sentences(const Dataset& data) const;

 private:
  struct Cases {
    int64_t count = 0;
    int64_t first = 0;
    Assumed of_first{};

    void add(int64_t index, const Assumed& assumed);
  };

  std::string share(const Cases& cases, const Dataset& data) const;

  int64_t images_ = 0;
  int64_t with_alpha_ = 0;
  int64_t with_as_many_pages_ = 0;  // as the first that has several
  Cases composited_;
  Cases paged_;
  Cases unscaled_;
  Cases filled_;
  Cases unfilled_;
};

// The fix for images that lack `channels` channels, if another rule for their bands, alpha or pages would give them
// that.
std::optional<std::string> rule_that_gives(const Dataset& data, int64_t channels);

}  // namespace core

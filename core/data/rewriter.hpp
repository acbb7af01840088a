// Storing images anew for a packed file: shrunk, or cut into their tiles.
#pragma once

#include <span>

#include "core/data/dataset.hpp"
#include "core/data/prefetcher.hpp"

namespace core {

struct Rewriting {
  int64_t shorter_side = kMaxPixels;  // at most
  int quality = 95;                   // of the JPEGs that are written
  int64_t threads = 1;
};

// Whether keys for pixels were set. They are then applied to every image, so that all are alike.
bool has_rules_to_apply(const Dataset& data);

// A file that is small enough is left as it is. Others of 8-bit grey or RGB become JPEGs if their format is one that
// loses detail, and else PNGs. The rest become plain pixels.
class Rewriter {
 public:
  // It works ahead on other threads. `data` must be loaded.
  Rewriter(const Dataset& data, std::vector<int64_t> indices, const Rewriting& how);

  // For each index in turn. It lasts until the next call. Throws FileError for an image that has gone bad.
  StoredImage next();

 private:
  struct Row {
    int64_t index = 0;
    std::string bytes{};
    ImageShape shape{};
  };

  int64_t schedule(std::vector<Row>& rows);
  void make(Row& row) const;

  const Dataset& data_;
  std::vector<int64_t> indices_;
  Rewriting how_;
  size_t scheduled_ = 0;
  std::array<std::vector<Row>, Prefetcher::kSlots> slots_;
  std::span<const Row> ready_;
  Prefetcher prefetcher_;  // last, so that its workers end first
};

}  // namespace core

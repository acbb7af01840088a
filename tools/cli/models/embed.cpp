#include <fmt/format.h>

#include <cmath>
#include <deque>

#include "core/base/progress.hpp"
#include "core/data/doubts.hpp"
#include "core/inference/feature_writer.hpp"
#include "core/model/engine_library.hpp"
#include "core/ranks/launcher.hpp"
#include "core/ranks/rendezvous.hpp"
#include "core/startup/findings.hpp"
#include "tools/cli/models/commands.hpp"

namespace cli {
namespace {

namespace fs = core::fs;

fs::path beside(fs::path array, const char* ending) {
  return array.extension() == ".npy" ? array.replace_extension(ending) : array += ending;
}

fs::path names_beside(const fs::path& array) { return beside(array, ".names.txt"); }

struct Order {
  core::FrozenTrunk trunk;
  std::unique_ptr<core::Dataset> data;
  fs::path array;
  core::Names doubts;
  fs::path patches;  // empty unless they are wanted
};

Order read_order(const Arguments& arguments) {
  Order order;
  core::Problems problems;
  order.array = output_file(arguments, {"a .npy file"}, problems);
  if (problems.empty()) check_free(arguments, names_beside(order.array), {"a text file"}, problems);
  const bool has_trunk = collect(problems, [&] { order.trunk = open_trunk(arguments); });
  if (arguments.has("patches")) {
    order.patches = beside(order.array, ".patches.npy");
    if (problems.empty()) check_free(arguments, order.patches, {"a .npy file"}, problems);
    if (has_trunk && order.trunk.settings.trunk.name == "torchscript")
      problems.push_back({"--patches needs a built-in trunk, and this one is TorchScript", "leave it out"});
  }
  const core::Options options = has_trunk ? order.trunk.settings.data : core::source_options({});
  if (!arguments.has("data")) {
    problems.push_back({"--data is missing, expected the images to embed", "add --data PATH"});
  } else {
    collect(problems, [&] { order.data = core::open_dataset(arguments.one("data"), "--data", options); });
  }
  if (has_trunk && order.data) check_usable(order.trunk, *order.data, problems);
  if (problems.empty()) order.doubts = doubts_about(*order.data, nullptr, order.trunk.settings.views, problems);
  refuse_if_any(problems);
  order.data->load();
  return order;
}

// Each rank writes the rows of its share of the images, and their names, to a folder beside the result. The first
// then joins them, so that the result appears whole or not at all.
class Embedding {
 public:
  Embedding(const Order& order, core::Rendezvous& rendezvous)
      : order_(order),
        rank_info_(rendezvous.rank_info()),
        exchange_([&rendezvous](const std::string& mine) { return rendezvous.all_gather(mine); }),
        folder_(core::draft_of(order.array.string() + ".shares")) {}
  Embedding(const Embedding&) = delete;
  Embedding& operator=(const Embedding&) = delete;
  ~Embedding() { clear(); }

  void prepare() {
    core::run_on_all_ranks(exchange_, [&] {
      encoder_ = order_.trunk.load();
      clear();
      if (rank_info_.rank == 0) core::make_folder(folder_);
    });
    core::run_on_all_ranks(exchange_, [&] {
      if (fs::is_directory(folder_)) return;
      throw core::Refusal(core::Problem{"--to: " + core::shown(order_.array) + " is not where rank 0 has it",
                                        "name a place that all machines see"});
    });
  }

  // The ranks compare notes now and then, so that one's failure ends all soon, and none waits long for the slowest.
  void write_share() const {
    constexpr int kBatchesInARound = 16;
    const core::Dataset& data = *order_.data;
    const core::Share share = core::share_of(data.size(), rank_info_.rank, rank_info_.size);
    core::FeatureWriter writer(order_.trunk, *encoder_, data, share, file("rows", rank_info_.rank),
                               order_.patches.empty() ? fs::path() : file("patches", rank_info_.rank));
    core::Progress progress(rank_info_.size > 1 ? "embedding rank 0's share" : "embedding", share.count, "image");
    std::ofstream names(file("names", rank_info_.rank));
    bool has_more = true;
    const auto round = [&] {
      for (int i = 0; i < kBatchesInARound && has_more; ++i) {
        const core::Batch* batch = writer.next();
        has_more = batch != nullptr;
        if (!has_more) break;
        for (const int64_t index : batch->indices) names << core::on_one_line(data.name(index)) << '\n';
        if (rank_info_.rank == 0) progress.advance(std::ssize(batch->indices));
      }
      if (!names.flush()) throw core::FileError("cannot write " + core::shown(file("names", rank_info_.rank)));
      return core::Findings{.results = has_more ? core::Names{"more"} : core::Names{}};
    };
    core::Findings findings;
    do {
      findings = core::pool_findings(exchange_, round);
      refuse_if_any(findings.problems);
    } while (!findings.results.empty());
    if (rank_info_.rank == 0) progress.finish();
  }

  void join() const {
    const int64_t width = encoder_->feature_size();
    std::deque<core::MappedFile> files;
    std::vector<std::string_view> rows;
    std::vector<std::string_view> names;
    int64_t count = 0;
    for (int rank = 0; rank < rank_info_.size; ++rank) {
      rows.push_back(files.emplace_back(file("rows", rank)).bytes());
      names.push_back(files.emplace_back(file("names", rank)).bytes());
      count += std::ssize(rows.back()) / (width * int64_t{sizeof(float)});
    }
    if (count == 0) throw core::Refusal(core::Problem{"--data has no good image", "name other images"});
    const std::string header = core::npy_header({count, width});
    rows.insert(rows.begin(), header);
    core::write_file(folder_ / "names", names);
    core::write_file(folder_ / "rows", rows);
    if (!order_.patches.empty()) join_patches(count, width);
    const fs::path list = names_beside(order_.array);
    fs::remove(list);  // an earlier one must never stand beside the new rows
    core::put_in_place(folder_ / "rows", order_.array);
    core::put_in_place(folder_ / "names", list);
    print(fmt::format("wrote {}: {} of {}, with their names in {}", core::shown(order_.array),
                      core::counted(count, "row"), core::counted(width, "feature"), core::shown(list)));
    if (count < order_.data->size()) print("left out " + core::counted(order_.data->size() - count, "bad image"));
  }

 private:
  // Views are square, and so is their grid.
  void join_patches(int64_t count, int64_t width) const {
    std::deque<core::MappedFile> files;
    std::vector<std::string_view> parts(1);
    int64_t patches = 0;
    for (int rank = 0; rank < rank_info_.size; ++rank)
      patches += std::ssize(parts.emplace_back(files.emplace_back(file("patches", rank)).bytes())) /
                 (width * int64_t{sizeof(float)});
    const int64_t side = std::llround(std::sqrt(static_cast<double>(patches) / static_cast<double>(count)));
    const std::string header = core::npy_header({count, side, side, width});
    parts.front() = header;
    core::write_file(order_.patches, parts);
    print(fmt::format("wrote {0}: {1} by {1} patches of each image", core::shown(order_.patches), side));
  }

  fs::path file(std::string_view kind, int rank) const { return folder_ / fmt::format("{}-{}", kind, rank); }

  void clear() const {
    std::error_code ignored;
    if (rank_info_.rank == 0) fs::remove_all(folder_, ignored);
  }

  const Order& order_;
  core::RankInfo rank_info_;
  core::AllGather exchange_;
  fs::path folder_;
  std::unique_ptr<core::Encoder> encoder_;
};

int embed_at(const Arguments& arguments, core::RankInfo& rank_info) {
  Order order = read_order(arguments);
  if (rank_info.is_to_launch()) {
    if (const std::optional<int> status = core::launch(core::load_network(), rank_info)) return *status;
  }
  for (const std::string& doubt : rank_info.rank == 0 ? order.doubts : core::Names{}) core::tell("warning: " + doubt);
  order.trunk.rank_info = rank_info;
  core::Rendezvous rendezvous(core::load_network(), rank_info, order.trunk.settings.train.number("timeout_s"));
  Embedding embedding(order, rendezvous);
  embedding.prepare();
  const auto work = [&] {
    embedding.write_share();
    if (rank_info.rank == 0) embedding.join();
  };
  return run_to_end(work, rank_info.local_rank == 0);
}

}  // namespace

int embed(const Arguments& arguments) {
  core::RankInfo rank_info = core::find_rank_info(arguments.request.ranks);
  try {
    return embed_at(arguments, rank_info);
  } catch (const core::Refusal&) {
    if (rank_info.local_rank == 0) throw;
    return kRefused;
  }
}

}  // namespace cli

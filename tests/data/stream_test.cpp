// The cache, the order under a shuffle buffer, and the threads that fetch ahead.
#include <fmt/format.h>
#include <sys/wait.h>

#include <csignal>
#include <numeric>

#include "core/data/loader.hpp"
#include "core/data/sources/file_table.hpp"
#include "core/data/stream/data_file.hpp"
#include "core/data/stream/disk_cache.hpp"
#include "tests/data/samples.hpp"

namespace support {
namespace {

constexpr int64_t kEntryBytes = 4096;

class Streams : public Images {
 protected:
  core::CacheEntry entry(char letter, int64_t bytes = kEntryBytes) {
    return {core::short_digest({&letter, 1}) + "-test", bytes, [this, letter, bytes](const core::Sink& sink) {
              ++made_;
              sink(std::string(bytes, letter));
            }};
  }

  bool has(char letter) { return fs::exists(path("cache") / entry(letter).key); }

  // The clock of files is coarse.
  void age(char letter, int hours) {
    fs::last_write_time(path("cache") / entry(letter).key,
                        fs::file_time_type::clock::now() - std::chrono::hours(hours));
  }

  // Twelve shards of five images, as N.tar and N.tar.gz.
  void write_shards() const {
    for (int number = 10; number < 70; ++number)
      write(fmt::format("in/{}/{}.png", number / 5, number), numbered_png(number));
    shell("cd in; for each in *; do tar -b1 --sort=name -cf ../$each.tar $each; gzip -k ../$each.tar; done");
  }

  std::atomic<int> made_ = 0;
};

char first_letter_of(const core::Descriptor& file) {
  char letter = 0;
  core::read_exactly(file, 0, 1, &letter);
  return letter;
}

TEST_F(Streams, TheCacheRemovesWhatWasUsedLongestAgoAndNothingThatIsNotItsOwn) {
  write("cache/notes.txt", std::string(10 * kEntryBytes, 'n'));
  const core::DiskCache cache(path("cache"), 4 * kEntryBytes);
  const core::Descriptor still_open = cache.open(entry('b'));
  for (int hours = 9; const char letter : {'a', 'b', 'c', 'd'}) {
    cache.prepare(entry(letter));
    age(letter, hours--);
  }
  cache.open(entry('a'));
  cache.open(entry('e'));
  EXPECT_EQ(made_, 5);
  EXPECT_TRUE(has('a') && has('d') && has('e'));
  EXPECT_FALSE(has('b'));
  EXPECT_EQ(first_letter_of(still_open), 'b');
  EXPECT_TRUE(fs::exists(path("cache/notes.txt")));
  EXPECT_THROW(cache.open(entry('f', 5 * kEntryBytes)), core::PastCacheSize);
}

TEST_F(Streams, AnEntryThatManyThreadsWantIsMadeOnce) {
  const core::DiskCache cache(path("cache"), 100 * kEntryBytes);
  const auto read_all = [&] {
    for (char letter = 'a'; letter <= 'z'; ++letter) EXPECT_EQ(first_letter_of(cache.open(entry(letter))), letter);
  };
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) thread = std::jthread(read_all);
  threads.clear();
  EXPECT_EQ(made_, 26);
}

TEST_F(Streams, AnEntryWhoseMakerFailedOrWasKilledIsMadeAgain) {
  const core::DiskCache cache(path("cache"), 100 * kEntryBytes);
  core::CacheEntry broken = entry('a', 3 * kEntryBytes);
  broken.make = [](const core::Sink& sink) {
    sink("half");
    throw core::BadImage("is cut off");
  };
  EXPECT_THROW(cache.open(broken), core::BadImage);
  broken.make = [](const core::Sink& sink) {
    sink("half");
    raise(SIGKILL);
  };
  const pid_t child = fork();
  if (child == 0) cache.open(broken);
  ASSERT_EQ(waitpid(child, nullptr, 0), child);
  EXPECT_FALSE(has('a'));
  EXPECT_EQ(first_letter_of(cache.open(entry('a'))), 'a');
  EXPECT_EQ(read("cache/" + entry('a').key), std::string(kEntryBytes, 'a'));
}

TEST_F(Streams, AShuffleBufferGivesEachImageOnceFromAFewShardsAtATime) {
  write_shards();
  const auto data = open("{2..13}.tar");
  core::EpochOrder order(*data, {.seed = 1, .images = 60, .batch_size = 15, .shuffle_buffer = 15, .weights = {}});
  std::array<std::vector<int32_t>, 2> epochs;
  for (int64_t step = 0; step < 8; ++step) {
    const std::span<const int32_t> images = order.at(step).images;
    std::set<int32_t> shards;
    for (const int32_t index : images) shards.insert(index / 5);
    EXPECT_EQ(shards.size(), 3);
    EXPECT_FALSE(std::ranges::is_sorted(images.first(5)) && images[4] - images[0] == 4);
    epochs.at(step / 4).insert(epochs.at(step / 4).end(), images.begin(), images.end());
  }
  EXPECT_NE(epochs[0], epochs[1]);
  std::vector<int32_t> all(60);
  std::iota(all.begin(), all.end(), 0);
  EXPECT_THAT(epochs[1], testing::UnorderedElementsAreArray(all));
}

TEST_F(Streams, ShardsThatAreUnpackedAheadGiveThePixelsOfPlainOnesInACacheThatIsTooSmall) {
  write_shards();
  const core::Settings settings = reference::settings_with("flip", "flip", "shuffle_buffer: 10");
  const auto pixels_of = [&](const core::Dataset& data, int64_t workers) {
    core::Loader loader(data, settings, {8, 3}, {60, 4, 1, workers});
    std::string pixels;
    for (int step = 0; step < 40; ++step) {
      const core::TensorView& view = loader.next().views[0];
      pixels.append(static_cast<const char*>(view.data), view.bytes());
    }
    return pixels;
  };
  const auto packed =
      open("{2..13}.tar.gz", {"data.cache.folder=" + path("cache").string(), "data.cache.size_gb=4e-5"});
  EXPECT_TRUE(packed->contents().stream.is_streamed());
  EXPECT_TRUE(pixels_of(*packed, 3) == pixels_of(*open("{2..13}.tar"), 0));
}

}  // namespace
}  // namespace support

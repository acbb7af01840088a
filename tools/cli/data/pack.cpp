#include "core/data/sources/packed_writer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/byte_sizes.hpp"
#include "core/data/sources/packed_format.hpp"
#include "core/ranks/threads.hpp"
#include "tools/cli/data/commands.hpp"

namespace cli {

int pack_data(const Arguments& arguments) {
  core::Problems problems;
  const core::fs::path to = output_file(arguments, {"a packed file", core::kPackedMagic}, problems);
  core::Rewriting how{.threads = core::available_threads()};
  if (arguments.has("shorter-side"))
    how.shorter_side = count_of(arguments, "shorter-side", {.usual = 256, .most = 16384}, problems);
  if (arguments.has("quality")) how.quality = count_of(arguments, "quality", {.usual = 45, .most = 100}, problems);
  std::unique_ptr<core::Dataset> data;
  core::collect(problems, [&] {
    data = core::open_dataset(arguments.subject(), "", core::source_options(arguments.all("set")));
  });
  const bool rewrites = arguments.has("shorter-side") ||
                        (data && (data->holds_tiles() || data->rules().stretches() || !data->rules().bands.empty()));
  if (data && arguments.has("quality") && !rewrites)
    problems.push_back(
        {"--quality does nothing, since the images are copied as they are", "add --shorter-side, or leave it out"});
  core::refuse_if_any(problems);
  if (!data->passed_over().empty()) core::tell(data->passed_over());
  if (const std::string& fix = data->contents().labels.fix; !fix.empty()) {
    core::tell("warning: the packed file cannot be evaluated on: " + data->why_unlabelled());
    core::tell("  fix: " + fix);
  }
  for (const std::string& doubt : data->contents().doubts) core::tell("warning: " + doubt);

  const core::Scan scan = scan_with_progress(*data);
  const int64_t good = data->size() - std::ssize(scan.bad);
  for (const auto& [index, why] : scan.bad) {
    if (arguments.has("skip-bad") && good > 0) {
      data->tell_skipped(index, why);
    } else {
      problems.push_back({fmt::format("{} {}", data->place(index), why),
                          good > 0 ? "mend or remove it, or give --skip-bad" : "mend it"});
    }
  }
  for (const std::string& assumption : rewrites ? scan.assumptions : core::Names{})
    problems.push_back(
        {assumption, "give that key with --set, since the images are stored anew and the choice is then final"});
  std::vector<core::Scan::Bad> left_out = scan.bad;
  if (arguments.has("skip-blank")) {
    for (const int64_t index : scan.blank) left_out.push_back({index, "is blank"});
    std::ranges::sort(left_out, {}, &core::Scan::Bad::index);
  }
  const int64_t kept = data->size() - std::ssize(left_out);
  if (kept == 0 && good > 0)
    problems.push_back(
        {"--skip-blank would leave out all of the images", "see ssl-run data preview, or name other data"});
  core::refuse_if_any(problems);
  try {
    core::make_folder(to.parent_path());
    const int64_t bytes = core::write_packed(*data, left_out, to, progress_of("packing", kept),
                                             rewrites ? std::optional(how) : std::nullopt);
    print(fmt::format("wrote {}: {}, {}", core::shown(to), core::counted(kept, "image"), core::in_bytes(bytes)));
    if (rewrites && core::has_rules_to_apply(*data))
      print("the keys for pixels that --set gave have been applied, so train on it without them");
    return kDone;
  } catch (const core::FileError& error) {
    core::tell(fmt::format("error: {}", error.what()));
    return kFailed;
  }
}

}  // namespace cli

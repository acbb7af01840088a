#include "core/data/preview.hpp"

#include <fmt/format.h>

#include "core/data/doubts.hpp"
#include "core/packs/run_packs.hpp"
#include "tools/cli/data/commands.hpp"

namespace cli {

int preview_data(const Arguments& arguments) {
  core::Problems problems;
  const core::fs::path to = output_file(arguments, {"a PNG file", "\x89PNG"}, problems);
  const int64_t images = count_of(arguments, "images", {.usual = 8, .most = 256}, problems);
  core::Settings settings;
  std::unique_ptr<core::Dataset> data;
  core::InputFormat format;
  core::collect(problems, [&] {
    core::packs::RunPacks packs;
    settings = packs.read(packs.load(arguments.subject(), arguments.all("set"), problems), problems);
    if (!settings.data.has("train")) return;
    data = core::open_split(settings.data, "train");
    format = core::input_format(settings.data, *data);
    core::check_channels(*data, format.channels, problems);
    core::check_normalization(settings, format.channels, problems);
  });
  core::refuse_if_any(problems);

  data->load();
  for (const std::string& doubt : core::doubts_about(*data, nullptr, settings.views, problems))
    core::tell("warning: " + doubt);
  core::refuse_if_any(problems);
  const core::Preview preview = core::draw_preview(*data, settings, format, images);
  core::make_folder(to.parent_path());
  core::write_file(to, {preview.png});
  print(fmt::format("wrote {}: each row is an image's centre, and then its {}", core::shown(to),
                    core::counted(std::ssize(settings.views), "view")));
  for (const int64_t index : preview.indices) print("  " + data->place(index));
  return kDone;
}

}  // namespace cli

#include "core/models/check.hpp"

#include <fmt/format.h>

#include "core/config/components.hpp"
#include "core/models/weights.hpp"

namespace core {
namespace {

void check_patches(const Settings& settings, int64_t image_size) {
  const Options& trunk = settings.trunk.options;
  const int64_t patch = patch_size(trunk, image_size);
  const std::string subject = fmt::format("{}trunk.patch_size is {}{}", trunk["patch_size"].origin.prefix(), patch,
                                          trunk.integer_if_given("patch_size") ? "" : " (auto)");
  if (image_size % patch != 0) {
    throw Refusal(Problem{
        fmt::format("{}, expected it to divide data.image_size, {}", subject, image_size),
        fmt::format("change one of them, as in image_size: {}", std::max<int64_t>(image_size / patch, 1) * patch)});
  }
  // Some patches must be left to see when others are hidden.
  const int64_t least = settings.method.name == "mae" ? 2 * patch : patch;
  for (const View& view : settings.views) {
    if (view.size(image_size) >= least) continue;
    throw Refusal(Problem{fmt::format("{}, so {} needs views of at least {} pixels a side, and one has {}", subject,
                                      settings.method.name, least, view.size(image_size)),
                          "use smaller patches, or larger views"});
  }
}

// Both torch.save and torch.jit.save write a zip archive, which lists its members at its end.
void check_torchscript(const Setting& setting) {
  const std::string subject = setting.origin.prefix() + "trunk.file";
  const fs::path path = std::get<std::string>(setting.items.front());
  const std::string fix = "write it in Python with: torch.jit.script(model).save(FILE)";
  try {
    const MappedFile file(path);
    const bool is_zip = file.bytes().starts_with("PK\3\4");
    const size_t listing = file.bytes().size() - std::min<size_t>(file.bytes().size(), 1 << 20);
    if (is_zip && file.bytes().find("/constants.pkl", listing) != std::string_view::npos) return;
    throw Refusal(Problem{fmt::format("{}: {} {}, expected a TorchScript module", subject, shown(path),
                                      is_zip ? "holds no code" : "is no zip archive"),
                          fix});
  } catch (const FileError& error) {
    throw Refusal(Problem{fmt::format("{}: {}", subject, error.what()), "correct the path, or " + fix});
  }
}

}  // namespace

void check_model(const Settings& settings, int64_t channels, int64_t image_size, Problems& problems) {
  const Component& trunk = settings.trunk;
  if (is_vit(trunk.name)) collect(problems, [&] { check_patches(settings, image_size); });
  if (trunk.name == "torchscript" && trunk.options.has("file"))
    collect(problems, [&] { check_torchscript(trunk.options["file"]); });
  if (!trunk.options.has("weights")) return;
  collect(problems, [&] {
    const Weights weights = read_weights(trunk.options);
    if (const std::optional<Layout> layout = layout_of(trunk, channels, image_size)) check_weights(weights, *layout);
  });
}

}  // namespace core

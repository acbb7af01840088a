// It has no layout, since only LibTorch can list a script's tensors.
#include <fmt/format.h>

#include "core/base/files.hpp"
#include "core/config/trunks/shared.hpp"

namespace core {
namespace {

// Both torch.save and torch.jit.save write a zip archive, which lists its members at its end.
void check_torchscript(const Component& trunk, const TrunkUse& /*use*/) {
  const Setting& setting = trunk.options["file"];
  if (setting.items.empty()) return;
  const std::string subject = setting.origin.prefix() + trunk.section + ".file";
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

std::vector<TrunkSpec> torchscript_specs() {
  TrunkSpec spec;
  spec.name = "torchscript";
  spec.about = "Your own module, saved as TorchScript.";
  spec.keys = {with_help({.name = "file", .type = Type::kPath, .fallback = "", .required = true},
                         "The file, as `torch.jit.script(model).save(FILE)` writes it.")};
  spec.check_inputs = check_torchscript;
  spec.fits_graphs = false;
  return {spec};
}

}  // namespace core

#include "core/store/export.hpp"

#include <fmt/format.h>

#include "tools/cli/commands.hpp"

namespace cli {
namespace {

int export_trunk(const Arguments& arguments) {
  if (arguments.one("to").empty()) {
    throw core::Refusal(core::Problem{"--to is missing, expected the file to write", "add --to trunk.safetensors"});
  }
  const core::fs::path file = core::resolve_path(arguments.one("to"), {});
  if (core::fs::exists(file) && !arguments.has("overwrite")) {
    throw core::Refusal(core::Problem{fmt::format("--to: {} exists already", core::shown(file)),
                                      "name another file, or add --overwrite"});
  }
  const core::Checkpoint checkpoint = core::find_checkpoint(core::resolve_path(arguments.subject(), {}));
  const core::SafeTensors trunk = core::trunk_of(checkpoint, arguments.one("from"));
  core::make_folder(file.parent_path());
  core::write_file(file, {core::encode_safetensors(trunk)});
  print(fmt::format("wrote {}: {} of the trunk in {}", core::shown(file),
                    core::counted(std::ssize(trunk.tensors), "tensor"), core::shown(checkpoint.folder)));
  return kDone;
}

}  // namespace

Commands model_commands() {
  return {{"export",
           export_trunk,
           "RUN --to FILE",
           "the trunk of an output folder or a checkpoint, as safetensors",
           {{"to", "FILE", "the .safetensors file to write"},
            {"from", "HOOK", "take the copies that this hook keeps, such as ema"},
            {"overwrite", nullptr, "replace the file"}},
           "an output folder or a checkpoint"}};
}

}  // namespace cli

#include <fmt/format.h>

#include <algorithm>

#include "core/inference/loading_code.hpp"
#include "core/store/torch_file.hpp"
#include "tools/cli/models/commands.hpp"

namespace cli {
namespace {

struct ExportFormat {
  std::string name;
  FileKind kind;
  core::Names extensions;
};

const std::vector<ExportFormat> kExportFormats = {{"safetensors", {"a safetensors file"}, {".safetensors"}},
                                                  {"torch", {"a file of torch.save"}, {".pt", ".pth", ".bin", ".ckpt"}},
                                                  {"transformers", {"a folder for transformers"}, {}},
                                                  {"onnx", {"an ONNX file"}, {".onnx"}}};

const ExportFormat& format_of(const Arguments& arguments) {
  const std::string name = arguments.has("format") ? arguments.one("format") : kExportFormats.front().name;
  const auto found = std::ranges::find(kExportFormats, name, &ExportFormat::name);
  if (found != kExportFormats.end()) return *found;
  const core::Names known = core::names_of(kExportFormats, &ExportFormat::name);
  throw core::Refusal(
      core::Problem{fmt::format("--format is {}, expected one of {}", core::in_quotes(name), core::listed(known)),
                    "correct it", core::closest_note(name, known)});
}

void warn_of_extension(const core::fs::path& path, const ExportFormat& format) {
  const std::string extension = path.extension();
  const auto has_it = [&](const ExportFormat& each) { return std::ranges::count(each.extensions, extension) > 0; };
  const auto meant = std::ranges::find_if(kExportFormats, has_it);
  if (extension.empty() || has_it(format) || (format.extensions.empty() && meant == kExportFormats.end())) return;
  core::tell(fmt::format("warning: it is {}, though its name ends in {}{}", format.kind.name, extension,
                         meant == kExportFormats.end() ? "" : "; for that, add --format " + meant->name));
}

// Gives the writer of each file, once none of them would replace what it should not.
std::map<core::fs::path, core::Writer> files_for(const Arguments& arguments, const ExportFormat& format,
                                                 const core::fs::path& to, const core::ExportedTrunk& trunk) {
  if (format.name == "torch")
    return {{to, [&](const core::Sink& sink) { core::stream_torch_file(trunk.tensors, sink); }}};
  if (format.name == "onnx") return {{to, [model = core::onnx_model(trunk)](const core::Sink& sink) { sink(model); }}};
  if (format.name == "safetensors")
    return {{to, [&](const core::Sink& sink) { core::stream_safetensors({trunk.tensors}, {}, sink); }}};
  core::Problems problems;
  // Its model.safetensors would be taken for a checkpoint's, or replace one.
  if (core::fs::exists(to / "checkpoint.json") || core::fs::exists(to / "run.json"))
    problems.push_back({fmt::format("--to: {} is a run's own folder", core::shown(to)), "name a new folder"});
  std::map<core::fs::path, core::Writer> files;
  for (const auto& [name, writer] : core::transformers_files(trunk)) {
    if (problems.empty()) check_free(arguments, to / name, {"a file"}, problems);
    files[to / name] = writer;
  }
  core::refuse_if_any(problems);
  return files;
}

// What it takes to build the model that the file fits, and to feed it.
core::Json describe_export(const core::ExportedTrunk& trunk, const core::fs::path& to) {
  core::Json keys = core::Json::object();
  const core::Node written = trunk.keys().written();
  for (const core::Node& key : written.children)
    keys[key.key] = key.is_list() ? core::Json(core::names_of(key.children, &core::Node::text)) : core::Json(key.text);
  return {{"file", to},
          {"trunk", keys},
          {"python", core::building_code(trunk)},
          {"channels", trunk.channels},
          {"image_size", trunk.image_size},
          {"mean", trunk.mean},
          {"std", trunk.deviation}};
}

}  // namespace

int export_trunk(const Arguments& arguments) {
  const ExportFormat& format = format_of(arguments);
  core::Problems problems;
  const core::fs::path to = format.name == "transformers" && arguments.has("to")
                                ? core::resolve_path(arguments.one("to"), {})
                                : output_file(arguments, format.kind, problems);
  core::refuse_if_any(problems);
  const core::Checkpoint checkpoint = core::find_checkpoint(core::resolve_path(arguments.subject(), {}));
  const core::ExportedTrunk trunk(checkpoint, arguments.one("from"));
  for (const auto& [file, writer] : files_for(arguments, format, to, trunk)) {
    core::make_folder(file.parent_path());
    core::stream_to_file(file, writer);
  }
  if (arguments.has("json")) {
    print_json(describe_export(trunk, to));
    return kDone;
  }
  const bool is_teachers =
      arguments.has("from") ? arguments.one("from") == "teacher" : trunk.settings.eval.from_teacher;
  print(fmt::format("wrote {}: {} of the {}trunk in {}", core::shown(to),
                    core::counted(std::ssize(trunk.tensors), "tensor"), is_teachers ? "teacher's " : "",
                    core::shown(checkpoint.folder)));
  warn_of_extension(to, format);
  print(core::expected_inputs(trunk));
  if (format.name == "transformers" && trunk.family() == "vit" && trunk.keys().text("pool") == "mean")
    print("its features are the mean of the patch tokens in last_hidden_state, and not pooler_output");
  const core::Names code = core::loading_code(trunk, format.name, core::shown(to));
  if (!code.empty()) print("to load it in Python:");
  for (const std::string& line : code) print("  " + line);
  return kDone;
}

}  // namespace cli

#include "tests/support/workspace.hpp"

#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <sstream>

#include "core/base/digest.hpp"
#include "core/store/checkpoint.hpp"
#include "tests/support/build.hpp"

namespace support {
namespace {

constexpr const char* kConfig = R"(data: {train: train-images-idx3-ubyte, test: test-images-idx3-ubyte}
method: {hidden_size: 16, output_size: 8}
trunk: {widths: [4, 8, 8, 16]}
train: {epochs: 2, batch_size: 16, precision: fp32, threads: 1, device: cpu}
eval: {knn: {k: 5}, linear: {iterations: 10}}
)";

MATCHER_P2(ExitsWith, status, texts,
           "exits with " + std::to_string(status) + " and says " + testing::PrintToString(texts)) {
  const auto says = [&](const std::string& text) { return (arg.out + arg.err).find(text) != std::string::npos; };
  return arg.status == status && std::ranges::all_of(texts, says);
}

}  // namespace

std::string ssl_run_path() { return build_path("bin/ssl-run"); }

std::string test_hook(const std::string& name) { return build_path("tests/hook-files/" + name + ".so"); }

std::string idx(const std::vector<int>& extents, const std::string& values) {
  std::string bytes = {0, 0, 8, static_cast<char>(extents.size())};
  for (const int extent : extents) {
    for (int shift = 24; shift >= 0; shift -= 8) bytes += static_cast<char>(extent >> shift);
  }
  return bytes + values;
}

bool is_on_stripe(int label, int row, int column) {
  return (label % 2 == 0 ? row : column) / (label < 2 ? 1 : 3) % 2 == 1;
}

std::string gzipped(const std::string& bytes) {
  const core::ScratchFolder folder;
  const fs::path path = folder.path() / "packed.gz";
  gzFile file = gzopen(path.c_str(), "wb");
  gzwrite(file, bytes.data(), static_cast<unsigned>(bytes.size()));
  gzclose(file);
  return core::read_file(path, SIZE_MAX);
}

Words operator+(Words first, const Words& then) {
  first.insert(first.end(), then.begin(), then.end());
  return first;
}

Workspace::Workspace() {
  write_images("train", 64);
  write_images("test", 24, 12, 2);
  write("run.yaml", kConfig);
}

std::string Workspace::read(const std::string& name) const { return core::read_file(path(name), SIZE_MAX); }

void Workspace::write(const std::string& name, const std::string& text) const {
  fs::create_directories(path(name).parent_path());
  core::write_file(path(name), {text});
}

Words Workspace::list(const std::string& name) const {
  Words names;
  std::error_code absent;
  for (const fs::path& entry : fs::directory_iterator(path(name), absent)) names.push_back(entry.filename());
  std::ranges::sort(names);
  return names;
}

void Workspace::write_images(const std::string& prefix, int count, int side, unsigned seed) const {
  std::minstd_rand random(seed);
  std::string pixels;
  std::string labels;
  for (int image = 0; image < count; ++image) {
    const int label = image % 4;
    labels += static_cast<char>(label);
    for (int i = 0; i < side * side; ++i)
      pixels += static_cast<char>((is_on_stripe(label, i / side, i % side) ? 160 : 0) + (random() % 90));
  }
  write(prefix + "-images-idx3-ubyte", idx({count, side, side}, pixels));
  write(prefix + "-labels-idx1-ubyte", idx({count}, labels));
}

Finished Workspace::ssl_run(const Words& arguments, const Words& variables) const {
  return run(Words{ssl_run_path()} + arguments, path(), variables);
}

Words Workspace::train_command(const Words& arguments, const std::string& out) {
  return Words{ssl_run_path(), "run.yaml", "--out", out} + arguments;
}

Finished Workspace::train(const Words& arguments, const std::string& out) const {
  return run(train_command(arguments, out), path());
}

Json Workspace::summary(const std::string& out) const { return Json::parse(read(out + "/summary.json")); }

std::vector<Json> Workspace::metrics(const std::string& out) const {
  std::vector<Json> lines;
  std::istringstream text(read(out + "/metrics.jsonl"));
  for (std::string line; std::getline(text, line);) lines.push_back(Json::parse(line));
  return lines;
}

std::vector<double> Workspace::column(const std::string& metric, const std::string& out) const {
  std::vector<double> values;
  for (const Json& line : metrics(out)) {
    if (line.contains(metric)) values.push_back(line[metric].is_null() ? NAN : line[metric].get<double>());
  }
  return values;
}

std::vector<float> Workspace::tensor(const std::string& checkpoint, const std::string& name) const {
  const core::Checkpoint found = core::find_checkpoint(path(checkpoint));
  const core::TensorView& view = found.content.tensors.at(name);
  return {view.floats(), view.floats() + view.count()};
}

std::string Workspace::fingerprint(const std::string& out) const {
  std::string text;
  for (const char* file : {"model", "optimizer", "hooks"}) {
    text +=
        std::string(file) + " " + core::digest_of({read(out + "/checkpoints/last/" + file + ".safetensors")}) + "\n";
  }
  for (Json& line : metrics(out)) {
    line.erase("images_per_s");
    text += line.dump() + "\n";
  }
  return text;
}

testing::Matcher<const Finished&> exits_with(int status, const Words& texts) { return ExitsWith(status, texts); }

}  // namespace support

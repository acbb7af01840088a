// The hooks that show a run: metrics, progress, tensorboard, report, profile and model_summary.
#include <png.h>
#include <sodium.h>

#include <nlohmann/json.hpp>
#include <set>

#include "plugins/report/curve.hpp"
#include "plugins/report/picture.hpp"
#include "plugins/tensorboard/event_file.hpp"
#include "tests/plugins/events.hpp"
#include "tests/plugins/stock.hpp"

namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

fs::path in_run(Stock& hook, const char* name) { return fs::path(hook.run().out_dir) / name; }
std::string written(Stock& hook, const char* name) { return core::read_file(in_run(hook, name), 1 << 26); }

int count_of(std::string_view part, std::string_view text) {
  int count = 0;
  for (size_t at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

void start_after(Stock& hook, int64_t step) {
  hook.restart();
  hook.run().step = step;
  hook.fire("on_start");
}

void make_step(Stock& hook, int64_t step, double loss) {
  hook.go_to(step);
  hook.set_metric("loss", loss);
  hook.set_metric("images_per_s", 1000);
  hook.fire("on_step");
  hook.fire("on_safe_point");
}

// Steps 1 to 4, a kill in the middle of a write, and a resume from step 2 that repeats its evaluation.
void kill_and_resume(Stock& hook, const char* file) {
  start_after(hook, 0);
  for (int64_t step = 1; step <= 4; ++step) make_step(hook, step, static_cast<double>(step));
  fs::resize_file(in_run(hook, file), fs::file_size(in_run(hook, file)) - 3);
  start_after(hook, 2);
  hook.set_metric("loss", 2);
  hook.set_metric("images_per_s", 1000);
  hook.set_metric("knn/top1", 0.5);
  hook.fire("on_epoch_end");
  hook.fire("on_safe_point");
  make_step(hook, 3, 30);
  hook.fire("on_end");
}

TEST(Metrics, HasNoStepTwiceAfterAKill) {
  Stock hook("metrics");
  kill_and_resume(hook, "metrics.jsonl");
  EXPECT_EQ(written(hook, "metrics.jsonl"), R"({"step":1,"epoch":1,"loss":1,"images_per_s":1000}
{"step":2,"epoch":1,"loss":2,"images_per_s":1000,"knn/top1":0.5}
{"step":3,"epoch":1,"loss":30,"images_per_s":1000}
)");
}

TEST(Metrics, WritesNanAsValidJson) {
  Stock hook("metrics");
  start_after(hook, 0);
  make_step(hook, 1, NAN);
  EXPECT_TRUE(nlohmann::json::parse(written(hook, "metrics.jsonl")).at("loss").is_null());
}

std::string progress_of(const char* style) {
  Stock hook("progress", {{"style", style}, {"every_seconds", "86400"}});
  testing::internal::CaptureStderr();
  hook.fire("on_start");
  for (int64_t step = 1; step <= 10; ++step) {
    hook.go_to(step);
    hook.fire("on_step");
  }
  hook.set_metric("knn/top1", 0.75);
  hook.fire("on_eval");
  return testing::internal::GetCapturedStderr();
}

TEST(Progress, WritesFewAndPlainLinesToALog) {
  EXPECT_EQ(progress_of("auto"),
            "epoch 1/10  step 1/100  loss 1  lr 0.1  1000 images/s  0:00 left\n"
            "epoch 1/10  step 10/100  loss 1  lr 0.1  1000 images/s  0:00 left\n"
            "epoch 1/10  knn/top1 0.75\n");
}

TEST(Progress, RedrawsItsBarOnOneLine) {
  const std::string text = progress_of("bar");
  EXPECT_THAT(text, HasSubstr("\r[#-"));
  EXPECT_EQ(count_of("\n", text), 1);
}

TEST(Tensorboard, HasNoStepTwiceAfterAKill) {
  Stock hook("tensorboard");
  kill_and_resume(hook, "tensorboard/events.out.tfevents.000000001");
  EXPECT_EQ(scalars_in(in_run(hook, "tensorboard"), "loss"), (Scalars{{1, 1}, {2, 2}, {3, 30}}));
  EXPECT_EQ(scalars_in(in_run(hook, "tensorboard"), "knn/top1"), (Scalars{{2, 0.5}}));
  // Step 2 with SessionLog.START, for a TensorBoard that was running all along.
  EXPECT_THAT(written(hook, "tensorboard/events.out.tfevents.000000002"), HasSubstr("\x10\x02\x3a\x02\x08\x01"));
}

TEST(Tensorboard, DropsATornRecordAndKeepsStepsOfSeveralBytes) {
  Stock hook("tensorboard");
  start_after(hook, 0);
  for (const int64_t step : {127, 128, 70000, 70001}) make_step(hook, step, 1);
  const fs::path file = in_run(hook, "tensorboard/events.out.tfevents.000000001");
  fs::resize_file(file, fs::file_size(file) - 1);
  start_after(hook, 70001);
  make_step(hook, 70002, 2);
  EXPECT_EQ(scalars_in(file.parent_path(), "loss"), (Scalars{{127, 1}, {128, 1}, {70000, 1}, {70002, 2}}));
}

TEST(Tensorboard, MasksTheStandardCrc32c) {
  constexpr uint32_t kCheckValue = 0xE3069283;
  EXPECT_EQ(checksum("123456789"), bytes_of<uint32_t>((kCheckValue >> 15 | kCheckValue << 17) + 0xA282EAD8));
}

TEST(Report, EscapesAllThatUsersWriteAndLoadsNothing) {
  Stock hook("report", {{"title", "<script>1"}});
  hook.run().config = "note: </pre><script>2 & co";
  hook.answer("host.hooks", std::vector<std::vector<std::string>>{{"<script>3", "<script>4", "<script>5", "abc"}});
  start_after(hook, 0);
  hook.run().detail = "<script>6";
  hook.fire("on_error");
  hook.run().detail = "failed";
  hook.fire("on_end");
  const std::string page = written(hook, "report.html");
  EXPECT_THAT(page,
              AllOf(Not(HasSubstr("<script")), Not(HasSubstr("http")), HasSubstr("&amp; co"), HasSubstr(">failed<")));
  EXPECT_EQ(count_of("&lt;script&gt;", page), 7);
}

TEST(Report, KeepsItsCurvesAndPicturesOverAResume) {
  Stock hook("report");
  hook.set_floats("inputs.view0", {0, 1, 2, 3, 4, 5, 6, 7}, {2, 1, 2, 2});
  hook.set_floats("eval.neighbors", std::vector<float>(9, 0.5), {1, 3, 3, 1, 1});
  hook.set_ints("eval.neighbor_labels", {4, 4, 5}, {1, 3});
  start_after(hook, 0);
  hook.fire("on_batch");
  make_step(hook, 1, 7.25);
  hook.fire("on_eval");
  start_after(hook, 1);
  make_step(hook, 2, NAN);
  make_step(hook, 3, 6.5);
  hook.fire("on_end");
  const std::string page = written(hook, "report.html");
  EXPECT_THAT(page, AllOf(HasSubstr("step 1: 7.25"), HasSubstr("step 3: 6.5"), Not(HasSubstr("step 2:"))));
  EXPECT_EQ(count_of("<svg", page), 1) << "the speed differs from run to run, so it must stay out of the saved curves";
  EXPECT_EQ(count_of("<img", page), 5);
  EXPECT_EQ(count_of(R"(<img class="other" alt="class 5")", page), 1);
}

TEST(Report, DrawsFlatTinyAndHugeCurves) {
  for (const auto& [first, second] : {std::pair{0.0, 0.0}, {-3.0, -3.0}, {1e-300, 2e-300}, {-1e308, 1e308}}) {
    Stock hook("report");
    start_after(hook, 0);
    make_step(hook, 1, first);
    make_step(hook, 2, second);
    hook.fire("on_end");
    EXPECT_THAT(written(hook, "report.html"),
                AllOf(ContainsRegex("points=\"[0-9., ]+\""), Not(ContainsRegex("nan|inf"))))
        << first;
  }
}

TEST(Report, ACurveStaysSmallAndTrueOverALongRun) {
  Curve curve;
  for (int64_t step = 1; step <= 100'001; ++step) {
    curve.add(step, 3.0 * static_cast<double>(step));
    curve.add(step, -1);
  }
  const std::vector<Curve::Point> points = curve.points();
  ASSERT_THAT(points.size(), AllOf(testing::Gt(128), testing::Le(256)));
  for (const auto& [step, value] : points) EXPECT_NEAR(value, 3 * step, 1e-3);
  EXPECT_NEAR(points.front().step, 256.5, 1e-6);
  EXPECT_GT(points.back().step, 99'800);
}

// The pixels of the PNG in a data: URL, as libsodium and libpng read them.
std::vector<uint8_t> pixels_in(const std::string& text, uint32_t width, uint32_t format) {
  const std::string start = "data:image/png;base64,";
  const std::string rest = text.substr(text.find(start) + start.size());
  const std::string digits = rest.substr(0, rest.find('"'));
  std::vector<uint8_t> bytes(digits.size());
  size_t size = 0;
  EXPECT_EQ(sodium_base642bin(bytes.data(), bytes.size(), digits.data(), digits.size(), nullptr, &size, nullptr,
                              sodium_base64_VARIANT_ORIGINAL),
            0);
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  EXPECT_TRUE(png_image_begin_read_from_memory(&image, bytes.data(), size)) << image.message;
  EXPECT_EQ(image.width, width);
  EXPECT_EQ(image.format, format);
  std::vector<uint8_t> pixels(PNG_IMAGE_SIZE(image));
  EXPECT_TRUE(png_image_finish_read(&image, nullptr, pixels.data(), 0, nullptr)) << image.message;
  return pixels;
}

TEST(Report, EncodesPicturesAsTheStandardsSay) {
  std::set<ptrdiff_t> paddings;
  for (std::vector<uint8_t> pixels = {255}; pixels.size() <= 12; pixels.push_back(pixels.back() * 37 + 11)) {
    const std::string url = png_url(pixels, static_cast<int>(pixels.size()), 1, 1);
    EXPECT_EQ(pixels_in(url, pixels.size(), PNG_FORMAT_GRAY), pixels);
    paddings.insert(std::ranges::count(url, '='));
  }
  EXPECT_THAT(paddings, ElementsAre(0, 1, 2));
}

TEST(Report, FollowsStridesAndShrinksLargePictures) {
  std::vector<float> values;
  for (int i = 0; i < 128 * 128; ++i) values.insert(values.end(), {1, 0, static_cast<float>(i % 2)});
  int64_t shape[] = {3, 128, 128};
  int64_t strides[] = {1, 384, 3};
  sslrun_tensor raw{};
  raw.count = std::ssize(values);
  raw.dl = {values.data(), {kDLCPU, 0}, 3, {kDLFloat, 32, 1}, shape, strides, 0};
  std::vector<uint8_t> pixels;
  for (int i = 0; i < 64 * 64; ++i) pixels.insert(pixels.end(), {255, 0, 128});
  EXPECT_EQ(pixels_in(picture(sslrun::Tensor(&raw), 0, {}, ""), 64, PNG_FORMAT_RGB), pixels);
}

TEST(Profile, TracesThePhasesOfItsFirstStepsAndSumsUpAll) {
  Stock hook("profile", {{"trace_steps", "1"}});
  const auto timing = [](const char* name, double seconds) {
    return std::vector<sslrun::Value>{{{SSLRUN_STR, {.str = name}}}, {{SSLRUN_F64, {.f64 = seconds}}}};
  };
  hook.answer("host.timings", std::vector{timing("forward", 1.5), timing("hook/a\"b", 0.5)});
  start_after(hook, 10);
  for (const int64_t step : {11, 12}) {
    hook.go_to(step);
    for (const char* event : {"on_batch", "on_forward", "on_loss", "on_batch", "on_forward", "on_loss", "on_backward",
                              "on_step", "on_eval", "on_safe_point"}) {
      hook.fire(event);
    }
  }
  const auto trace = nlohmann::json::parse(written(hook, "trace.json"));
  std::vector<std::string> spans;
  for (const auto& event : trace.at("traceEvents")) {
    if (event.at("ph") == "X") spans.push_back(event.at("name"));
  }
  EXPECT_THAT(spans, ElementsAre("data", "forward", "loss", "backward", "forward", "loss", "backward", "update", "eval",
                                 "step"));

  EXPECT_THAT(hook.on("on_end"), ContainsRegex("1.50 +750.00 +75.00%  forward"));
  const auto profile = nlohmann::json::parse(written(hook, "profile.json"));
  EXPECT_EQ(profile.at("steps"), 2);
  EXPECT_EQ(profile.at("seconds").at("hook/a\"b"), 0.5);
  EXPECT_GT(profile.at("peak_memory_mib"), 0);
}

TEST(ModelSummary, CountsParametersByModuleToItsDepth) {
  Stock hook("model_summary");
  hook.set_floats("parameters.trunk.layer1.conv.weight", std::vector<float>(1400), {70, 20});
  hook.set_floats("parameters.trunk.layer1.norm.bias", std::vector<float>(100));
  hook.set_floats("parameters.head.weight", std::vector<float>(500));
  hook.run().step = 0;
  EXPECT_THAT(hook.on("on_start"), HasSubstr("2,000"));
  EXPECT_EQ(written(hook, "model_summary.txt"),
            "module           parameters   share  shapes\n"
            "trunk.layer1          1,500   75.0%  70x20  100\n"
            "head                    500   25.0%  500\n"
            "total                 2,000  100.0%\n");
}

TEST(Upload, AsksForACopyOfEachCheckpointAndWarnsIfTheLastIsLate) {
  Stock hook("upload", {{"to", "s3://bucket/a"}, {"keep", "2"}});
  hook.answer("host.wait_for_uploads", false);
  EXPECT_THAT(hook.on("on_start"), HasSubstr("s3://bucket/a"));
  const std::string calls = hook.on("on_checkpoint");
  EXPECT_THAT(calls, HasSubstr("host.upload"));
  EXPECT_THAT(calls, testing::Not(HasSubstr("host.wait_for_uploads")));
  EXPECT_THAT(hook.on("on_end"), HasSubstr("has not reached s3://bucket/a"));
}

TEST(Writers, FailAtTheStartIfTheirFileCannotBeWritten) {
  for (const char* name : {"metrics", "tensorboard", "report", "model_summary"}) {
    Stock hook(name);
    const std::string blocked = in_run(hook, "file");
    core::write_file(blocked, {});
    hook.run().out_dir = blocked.c_str();
    EXPECT_THAT(hook.error_of("on_start"), HasSubstr(blocked)) << name;
  }
}

}  // namespace

// Writes report.html: one page with the curves, sample views, nearest neighbours, the hooks and the config.
#include <chrono>

#include <sslrun/hook.hpp>

#include "../metric_groups.hpp"
#include "../whole_file.hpp"
#include "chart.hpp"
#include "gallery.hpp"
#include "picture.hpp"

namespace {

using Clock = std::chrono::steady_clock;

std::string section(const std::string& title, const std::string& note, const std::string& content) {
  return element("h2", title) + (note.empty() ? "" : element("p", note)) + content + '\n';
}

std::string tile(const std::string& label, const std::string& value) {
  return element("div", escaped(label) + element("b", value), R"(class="card")");
}

std::string out_of(int64_t done, int64_t all) { return std::to_string(done) + " / " + std::to_string(all); }

struct Report {
  std::string title;
  double every_seconds{};
  sslrun::Tensors views;
  sslrun::Tensors neighbors;
  sslrun::Tensors neighbor_labels;
  sslrun::host::Metrics metrics;
  sslrun::host::Hooks hooks;
  sslrun::host::Media media;
  sslrun::host::AddResult add_result;

  std::vector<std::string> names;  // of the curves
  std::vector<Curve> curves;
  std::string views_html;
  std::string neighbors_html;

  Gallery gallery;
  double seconds = 0;  // of this process's steps; saved state must not depend on the clock
  double images = 0;
  std::string error;
  Clock::time_point next_write;

  void on_start(const sslrun::Run& run) {
    if (title.empty()) title = std::filesystem::path(run.out_dir).filename();
    write(run, "running");
    add_result("report.html");
  }

  void on_batch(const sslrun::Run& /*run*/) {
    if (!views_html.empty()) return;
    std::vector<std::string> columns;
    for (const sslrun::Tensor& view : views.get()) {
      if (view.shape().size() != 4)
        throw sslrun::Error("views selects " + std::string(view.name()) + ", which holds no images");
      const Levels levels = levels_of(view);
      columns.resize(std::min<size_t>(view.shape()[0], 14));
      int64_t image = 0;
      for (std::string& column : columns)
        column += picture(view, image++ * view.strides()[0], levels, R"(alt="a view")");
    }
    for (const std::string& column : columns) views_html += element("div", column, R"(class="pair")");
  }

  void on_step(const sslrun::Run& run) {
    images += static_cast<double>(run.batch_size);
    seconds += static_cast<double>(run.batch_size) / run.images_per_s;
  }

  void on_eval(const sslrun::Run& /*run*/) {
    if (neighbors.get().empty()) return;
    const sslrun::Tensor found = neighbors.one();  // [queries, 1 + k, channels, height, width]
    const std::span<const int64_t> labels = neighbor_labels.one().ints();
    if (found.shape().size() != 5 || std::ssize(labels) != found.shape()[0] * found.shape()[1]) {
      throw sslrun::Error("neighbors and neighbor_labels must be shaped as the eval.* tensors of those names");
    }
    neighbors_html.clear();
    for (int64_t query = 0; query < std::min<int64_t>(found.shape()[0], 8); ++query) {
      const int64_t first = query * found.shape()[1];
      std::string row;
      for (int64_t i = first; i < first + std::min<int64_t>(found.shape()[1], 7); ++i) {
        const std::string label = "\"class " + std::to_string(labels[i]) + '"';
        std::string attributes = labels[i] == labels[first] ? "alt=" : R"(class="other" alt=)";
        row += picture(found, i * found.strides()[1], {}, attributes.append(label).append(" title=").append(label));
      }
      neighbors_html += element("div", row, R"(class="row")");
    }
  }

  void on_safe_point(const sslrun::Run& run) {
    record(run);
    if (Clock::now() >= next_write) write(run, "running");
  }

  void on_error(const sslrun::Run& run) { error = run.detail; }

  void on_end(const sslrun::Run& run) {
    record(run);
    write(run, run.detail);
  }

  void record(const sslrun::Run& run) {
    for (const sslrun::MediaItem& item : media()) gallery.add(item);
    for (const auto& metric : metrics()) {
      const auto name = metric[0].as<std::string>();
      if (name == "images_per_s") continue;
      const auto index = static_cast<size_t>(std::ranges::find(names, name) - names.begin());
      if (index == names.size()) {
        if (!has_room_for(group_of(name))) continue;
        names.push_back(name);
        curves.emplace_back();
      }
      curves[index].add(run.step, metric[1].as<double>());
    }
  }

  bool has_room_for(std::string_view group) const {
    constexpr int kMostCurves = 12;
    return group.empty() || std::ranges::count(names, group, group_of) < kMostCurves;
  }

  void write(const sslrun::Run& run, const std::string& status) {
    std::string body =
        element("h1", escaped(title) + element("mark", escaped(status), "class=\"" + escaped(status) + '"'));
    body += element("p", "ssl-run " + element("code", escaped(run.id)) + ", attempt " + std::to_string(run.attempt));
    if (!error.empty()) body += element("pre", escaped(error), R"(class="card error")");
    body += numbers(run);
    if (const std::string figures = gallery.html(true); !figures.empty()) {
      body += section(
          "Before and after",
          "The starting weights, and those of the last evaluation: where the class token looks, the images laid out "
          "by their features, and the patches coloured by theirs.",
          element("div", figures, R"(class="pairs")"));
    }
    if (!views_html.empty()) {
      body += section("Sample views", "Each column is one training image, as the model is given it.",
                      element("div", views_html, R"(class="card pictures views")"));
    }
    if (!neighbors_html.empty()) {
      body += section(
          "Nearest neighbours",
          "A test image, then the training images nearest to it at the last evaluation. A frame marks another class.",
          element("div", neighbors_html, R"(class="card pictures")"));
    }
    if (const std::string figures = gallery.html(false); !figures.empty())
      body += section("Logged by hooks", "The newest under each name.", element("div", figures, R"(class="charts")"));
    body += section("Hooks", "", element("div", hook_table(), R"(class="card")"));
    body += section("Config", "", element("pre", escaped(run.config), R"(class="card")"));
    write_whole_file(run, "report.html", page(title, body));
    next_write = Clock::now() + std::chrono::milliseconds(static_cast<int64_t>(every_seconds * 1000));
  }

  std::string numbers(const sslrun::Run& run) const {
    std::string tiles = tile("step", out_of(run.step, run.steps)) + tile("epoch", out_of(run.epoch, run.epochs));
    if (seconds > 0) tiles += tile("images/s", std::to_string(std::lround(images / seconds)));
    std::string charts;
    for (size_t i = 0; i < names.size(); ++i) {
      const size_t points = curves[i].points().size();
      const double value = curves[i].last_value();
      if (points > 1) charts += chart(names[i], curves[i], run.step);
      if (points > 0 && names[i].ends_with("/top1")) {
        tiles += tile(names[i], number(100 * value) + '%');
      } else if (points == 1 || (points > 1 && names[i] == "loss")) {
        tiles += tile(names[i], number(value));
      }
    }
    tiles = element("div", tiles, R"(class="tiles")");
    return charts.empty() ? tiles
                          : tiles + section("Curves", "By step, each with its newest value.",
                                            element("div", charts, R"(class="charts")"));
  }

  std::string hook_table() const {
    std::string rows = "<tr><th>instance</th><th>hook</th><th>version</th><th>digest</th></tr>";
    for (const auto& hook : hooks()) {
      rows += element("tr", element("td", escaped(hook[0])) + element("td", escaped(hook[1])) +
                                element("td", escaped(hook[2])) + element("td", element("code", escaped(hook[3]))));
    }
    return element("table", rows);
  }
};

}  // namespace

// clang-format off
SSLRUN_HOOK(Report, "report", "1.0.0", "Writes one self-contained HTML page about the run.",
            SSLRUN_OPTION(title, "", "The page's heading; empty for the name of the output folder."),
            SSLRUN_OPTION(every_seconds, "60", "The time between rewrites while the run goes.").min("0").max("86400"),
            SSLRUN_OPTION(views, "inputs.*", "The images to show from the first batch."),
            SSLRUN_OPTION(neighbors, "eval.neighbors", "Test images with their nearest training images."),
            SSLRUN_OPTION(neighbor_labels, "eval.neighbor_labels", "The classes of those images."),
            SSLRUN_REQUIRES(metrics), SSLRUN_REQUIRES(hooks), SSLRUN_REQUIRES(media), SSLRUN_REQUIRES(add_result),
            SSLRUN_SAVED(names), SSLRUN_SAVED(curves), SSLRUN_SAVED(views_html), SSLRUN_SAVED(neighbors_html),
            SSLRUN_OUTPUT("report.html"),
            SSLRUN_ON(on_start), SSLRUN_ON(on_batch), SSLRUN_ON(on_step), SSLRUN_ON(on_eval), SSLRUN_ON(on_safe_point),
            SSLRUN_ON(on_error), SSLRUN_ON(on_end))
// clang-format on

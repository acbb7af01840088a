// Says where the model's parameters are. It selects no activation, since that would turn off fused operations.
#include <algorithm>
#include <iomanip>
#include <numeric>
#include <sstream>

#include <sslrun/hook.hpp>

#include "../whole_file.hpp"

namespace {

struct Row {
  std::string name;
  int64_t values = 0;
  std::string shapes;
};

// With a depth of 2, parameters.trunk.layer1.conv.weight belongs to trunk.layer1.
std::string module_of(std::string_view tensor, int64_t depth) {
  const size_t start = tensor.find('.');
  size_t end = start;
  for (; depth > 0 && end < tensor.rfind('.'); --depth) end = tensor.find('.', end + 1);
  return std::string(end == start ? tensor.substr(start + 1) : tensor.substr(start + 1, end - start - 1));
}

std::string shape_of(const sslrun::Tensor& tensor) {
  std::string text;
  for (const int64_t extent : tensor.whole_shape()) text += (text.empty() ? "" : "x") + std::to_string(extent);
  return text.empty() ? "1" : text;
}

std::string with_commas(int64_t number) {
  std::string text = std::to_string(number);
  for (size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

struct ModelSummary {
  int64_t depth{};
  sslrun::Tensors parameters;
  sslrun::host::Log log;
  sslrun::host::AddResult add_result;

  void on_start(const sslrun::Run& run) const {
    std::vector<Row> rows;
    Row total{"total", 0, ""};
    for (const sslrun::Tensor& tensor : parameters.get()) {
      const std::string name = module_of(tensor.name(), depth);
      auto row = std::ranges::find(rows, name, &Row::name);
      if (row == rows.end()) row = rows.insert(row, {name, 0, ""});
      const std::span<const int64_t> shape = tensor.whole_shape();
      const int64_t values = std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
      row->values += values;
      total.values += values;
      if (row->shapes.size() < 48) {
        row->shapes += "  " + shape_of(tensor);
      } else if (!row->shapes.ends_with("...")) {
        row->shapes += "  ...";
      }
    }
    rows.push_back(total);

    const std::string text = table(rows, total.values);
    write_whole_file(run, "model_summary.txt", text);
    add_result("model_summary.txt");
    std::istringstream lines(text);
    for (std::string line; run.step == 0 && std::getline(lines, line);) log(line);
  }

  static std::string table(const std::vector<Row>& rows, int64_t total) {
    int width = 6;
    for (const Row& row : rows) width = std::max(width, static_cast<int>(row.name.size()));
    std::ostringstream text;
    text << std::left << std::setw(width) << "module" << "     parameters   share  shapes\n";
    for (const Row& row : rows) {
      const double share = static_cast<double>(row.values) / static_cast<double>(std::max<int64_t>(total, 1));
      text << std::left << std::setw(width) << row.name << std::right << std::setw(15) << with_commas(row.values)
           << std::fixed << std::setprecision(1) << std::setw(7) << 100 * share << '%' << row.shapes << '\n';
    }
    return text.str();
  }
};

}  // namespace

// clang-format off
SSLRUN_HOOK(ModelSummary, "model_summary", "1.0.0", "Lists the model's modules with their numbers of parameters.",
            SSLRUN_OPTION(depth, "2", "How many levels of modules to tell apart.").min("1"),
            SSLRUN_OPTION(parameters, "parameters.*", "The tensors to count."),
            SSLRUN_REQUIRES(log), SSLRUN_REQUIRES(add_result),
            SSLRUN_OUTPUT("model_summary.txt"),
            SSLRUN_DEVICES("cuda"),  // it reads only shapes, so it needs no copies
            SSLRUN_ON(on_start))
// clang-format on

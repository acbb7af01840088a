// The newest image, histogram or text that hooks have logged under each name.
#pragma once

#include <algorithm>
#include <map>

#include <sslrun/hook.hpp>

#include "html.hpp"
#include "png.hpp"

inline std::string histogram_html(std::span<const double> numbers) {
  const std::span<const double> counts = numbers.subspan(4);
  const double most = std::max(1.0, std::ranges::max(counts));
  const double width = 300 / static_cast<double>(counts.size());
  std::string bars;
  for (size_t i = 0; i < counts.size(); ++i) {
    const double height = 100 * counts[i] / most;
    bars += "<rect x=\"" + number(width * static_cast<double>(i)) + "\" y=\"" + number(100 - height) + "\" width=\"" +
            number(width) + "\" height=\"" + number(height) + "\"/>";
  }
  return element("svg",
                 bars + element("text", number(numbers[0]), R"(y="114")") +
                     element("text", number(numbers[1]), R"(x="300" y="114" text-anchor="end")"),
                 R"(viewBox="0 0 300 118")");
}

class Gallery {
 public:
  void add(const sslrun::MediaItem& item) {
    constexpr size_t kMostItems = 48;
    if (figures_.size() >= kMostItems && !figures_.contains(item.name) && !item.name.starts_with("eval/")) return;
    const std::string caption = element("span", escaped(item.name)) + element("b", "step " + std::to_string(item.step));
    figures_[item.name] = element("figure", element("figcaption", caption) + content_of(item), R"(class="card")");
  }

  // Either the evaluation's own, or the rest.
  std::string html(bool of_evaluation) const {
    std::string all;
    for (const auto& [name, figure] : figures_) all += name.starts_with("eval/") == of_evaluation ? figure : "";
    return all;
  }

 private:
  static std::string content_of(const sslrun::MediaItem& item) {
    constexpr size_t kMostBytes = size_t{1} << 20;
    if (item.bytes.size() > kMostBytes) return element("p", "It is larger than 1 MiB, and is left out.");
    if (item.kind == "image") return R"(<img class="whole" alt="" src=")" + png_url(item.bytes) + "\">";
    return item.kind == "histogram" ? histogram_html(item.numbers) : element("pre", escaped(item.bytes));
  }

  std::map<std::string, std::string> figures_;
};

// A curve as inline SVG.
#pragma once

#include <algorithm>

#include "curve.hpp"
#include "html.hpp"

// The least of 1, 2 and 5 times a power of ten that parts `range` into at most four.
inline double tick_size(double range) {
  const double power = std::pow(10, std::floor(std::log10(range / 4)));
  for (const double multiple : {1, 2, 5}) {
    if (4 * multiple * power >= range) return multiple * power;
  }
  return 10 * power;
}

inline std::string attribute(const std::string& name, double value) { return name + "=\"" + number(value) + "\" "; }

// The curve has at least one point. All charts span the same steps, so they can be compared by eye.
inline std::string chart(const std::string& name, const Curve& curve, int64_t last_step) {
  constexpr double kLeft = 50;
  constexpr double kRight = 316;
  constexpr double kTop = 12;
  constexpr double kBottom = 168;
  const std::vector<Curve::Point> points = curve.points();
  const auto [least, most] = std::ranges::minmax(points, {}, &Curve::Point::value);
  // The floors give a flat curve an axis too, and the cap keeps a diverged one from overflowing.
  const double range = std::max({most.value - least.value, std::abs(most.value) / 100, 1e-12});
  const double tick = tick_size(std::min(range, 1e308));
  const double low = std::floor(least.value / tick);  // in ticks, as is the height
  const double height = std::max(1.0, std::ceil(most.value / tick) - low);
  const auto steps = static_cast<double>(std::max<int64_t>(last_step, 1));
  const auto x = [&](double step) { return std::lerp(kLeft, kRight, step / steps); };
  const auto y = [&](double value) { return std::lerp(kBottom, kTop, (value / tick - low) / height); };

  std::string svg;
  for (int i = 0; i <= height; ++i) {
    const double value = (low + i) * tick;
    svg += element(
        "line", "",
        attribute("x1", kLeft) + attribute("x2", kRight) + attribute("y1", y(value)) + attribute("y2", y(value)));
    svg += element("text", number(value),
                   attribute("x", kLeft - 6) + attribute("y", y(value) + 4) + R"(text-anchor="end")");
  }
  const auto step_tick = static_cast<int64_t>(std::max(1.0, tick_size(steps)));
  for (int64_t step = 0; step <= last_step; step += step_tick) {
    svg += element(
        "text", std::to_string(step),
        attribute("x", x(static_cast<double>(step))) + attribute("y", kBottom + 18) + R"(text-anchor="middle")");
  }
  std::string line;
  for (const auto& [step, value] : points) {
    line += number(x(step)) + ',' + number(y(value)) + ' ';
    if (points.size() > 30) continue;
    svg += element("circle", element("title", "step " + number(step, 12) + ": " + number(value)),
                   attribute("cx", x(step)) + attribute("cy", y(value)) + attribute("r", 3));
  }
  svg += element("polyline", "", "points=\"" + line + '"');

  const std::string caption = element("b", escaped(name)) + element("span", number(curve.last_value()));
  return element("figure", element("figcaption", caption) + element("svg", svg, R"(viewBox="0 0 336 192" role="img")"),
                 R"(class="card")");
}

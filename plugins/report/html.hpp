// The page's text and looks. It loads nothing, so it can be mailed or opened on a machine without a network.
#pragma once

#include <cstdio>
#include <string>
#include <string_view>

inline std::string escaped(std::string_view text) {
  std::string html;
  for (const char letter : text) {
    switch (letter) {
      case '&': html += "&amp;"; break;
      case '<': html += "&lt;"; break;
      case '>': html += "&gt;"; break;
      case '"': html += "&quot;"; break;
      default: html += letter;
    }
  }
  return html;
}

inline std::string number(double value, int digits = 4) {
  char text[32];
  std::snprintf(text, sizeof text, "%.*g", digits, value);
  return text;
}

// `content` is HTML already.
inline std::string element(const std::string& tag, const std::string& content, const std::string& attributes = "") {
  return '<' + tag + (attributes.empty() ? "" : " ") + attributes + '>' + content + "</" + tag + '>';
}

inline std::string page(const std::string& title, const std::string& body) {
  return R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --ink: #1b2230; --faint: #626c7d; --rule: #e2e5eb;
  --line: #2b62d9; --good: #17805a; --bad: #cf4520 }
@media (prefers-color-scheme: dark) { :root { --page: #13161c; --card: #1c2029; --ink: #e6e9ef; --faint: #98a2b3;
  --rule: #2e3441; --line: #7aa5ff; --good: #4cc79a; --bad: #ff8560 } }
body { max-width: 1120px; margin: 0 auto; padding: 32px 20px; background: var(--page); color: var(--ink);
  font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { margin: 0; font-size: 28px } h2 { margin: 32px 0 10px; font-size: 18px }
p { margin: 0 0 12px; color: var(--faint) }
mark { margin-left: 12px; padding: 2px 12px; border: 1px solid; border-radius: 20px; background: none;
  color: var(--line); font-size: 14px; vertical-align: middle }
mark.finished { color: var(--good) } mark.failed, .error { color: var(--bad) }
.card { margin: 0; padding: 14px 16px; border: 1px solid var(--rule); border-radius: 10px; background: var(--card);
  overflow-x: auto }
.tiles, .charts { display: grid; gap: 12px }
.tiles { margin-top: 18px; grid-template-columns: repeat(auto-fit, minmax(140px, 1fr)); color: var(--faint) }
.tiles b { display: block; color: var(--ink); font-size: 22px }
.charts { grid-template-columns: repeat(auto-fill, minmax(300px, 1fr)) }
.pairs { display: grid; gap: 12px; grid-template-columns: 1fr 1fr } .pairs :has(pre) { grid-column: span 2 }
figcaption { display: flex; justify-content: space-between; gap: 12px }
svg { display: block; width: 100% } svg line { stroke: var(--rule) } svg circle, svg rect { fill: var(--line) }
svg text { fill: var(--faint); font-size: 11px }
svg polyline { fill: none; stroke: var(--line); stroke-width: 1.6; stroke-linejoin: round }
.pictures { display: flex; flex-wrap: wrap; gap: 10px 40px; justify-content: space-between }
.pair { display: grid; gap: 6px } .views { gap: 14px 6px } .row { display: flex; gap: 6px }
.row img:first-child { margin-right: 12px }
img { width: 64px; min-width: 0; aspect-ratio: 1; border-radius: 4px; image-rendering: pixelated }
img.whole { width: 100%; aspect-ratio: auto }
img.other { outline: 3px solid var(--bad); outline-offset: -2px }
table { width: 100%; border-collapse: collapse; text-align: left; white-space: nowrap }
th { color: var(--faint); font-weight: normal } td { border-top: 1px solid var(--rule) }
th, td { padding: 5px 16px 5px 0 }
pre, code { font: 13px/1.5 ui-monospace, monospace }
</style>
)" + element("title", escaped(title)) +
         '\n' + element("body", body) + "\n</html>\n";
}

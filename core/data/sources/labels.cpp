#include "core/data/sources/labels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>

#include "core/config/keys.hpp"
#include "core/data/sources/unicode.hpp"

namespace core {
namespace {

// Spreadsheets and data frames write whole numbers as 3.0, 3,0 or 3.0e+00, and drop the zeros in front.
std::optional<int64_t> whole_number(std::string_view text) {
  if (text.find('+') != std::string_view::npos) {
    const double value = parse_number(text).value_or(NAN);
    return std::abs(value) < 0x1p53 && value == std::floor(value) ? std::optional(std::llround(value)) : std::nullopt;
  }
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc()) return std::nullopt;
  const std::string_view rest = text.substr(static_cast<size_t>(end - text.data()));
  const bool is_fraction = rest.size() > 1 && (rest[0] == '.' || rest[0] == ',');
  if (rest.empty() || (is_fraction && rest.find_first_not_of('0', 1) == std::string_view::npos)) return number;
  return std::nullopt;
}

}  // namespace

int32_t LabelList::id_of(std::string_view name) {
  if (const auto found = ids_of_spellings_.find(name); found != ids_of_spellings_.end()) return found->second;
  const auto [known, is_new] = ids_of_spellings_.emplace(composed(name), static_cast<int32_t>(ids_.size()));
  if (is_new) ids_.emplace(name, known->second);
  return ids_of_spellings_.emplace(name, known->second).first->second;
}

bool LabelList::add(std::string_view name) {
  if (const std::optional<int64_t> number = whole_number(name)) return add(*number);
  of_images_.push_back(name.empty() ? kNoLabel : id_of(name));
  return !name.empty();
}

bool LabelList::add(int64_t number) {
  const auto [known, is_new] = ids_of_numbers_.try_emplace(number, kNoLabel);
  if (is_new && number >= 0) known->second = id_of(std::to_string(number));
  of_images_.push_back(known->second);
  return number >= 0;
}

int64_t LabelList::first_without() const {
  const auto found = std::ranges::find(of_images_, kNoLabel);
  return found == of_images_.end() ? -1 : found - of_images_.begin();
}

Labels LabelList::finish(std::string why) && {
  if (ids_.empty()) return Labels::none(std::move(why));
  if (first_without() < 0) why.clear();
  Labels labels{keys_of(ids_), std::move(of_images_), std::move(why)};
  if (std::ranges::all_of(labels.classes, [](const std::string& name) { return whole_number(name).has_value(); })) {
    std::ranges::sort(labels.classes, {}, whole_number);
  }
  std::vector<int32_t> places(ids_.size());
  for (size_t place = 0; place < places.size(); ++place)
    places[ids_.at(labels.classes[place])] = static_cast<int32_t>(place);
  for (int32_t& label : labels.of_images) label = label == kNoLabel ? kNoLabel : places[label];
  return labels;
}

// Single letters are left alone, since in handwriting "a" and "A" are two.
std::optional<std::string> doubt_of_spellings(const Names& classes) {
  std::map<std::string, std::string_view> seen;
  for (const std::string& name : classes) {
    std::string plain = folded(name);
    std::erase_if(plain, [](char letter) { return letter == ' ' || letter == '\t'; });
    plain.erase(plain.find_last_not_of('.') + 1);
    const auto letters = std::ranges::count_if(plain, [](unsigned char byte) { return (byte & 0xc0) != 0x80; });
    const auto [other, is_new] = seen.emplace(std::move(plain), name);
    if (is_new || letters <= 2) continue;
    return fmt::format(
        "{} and {} are scored as two classes, though they differ only in case, spacing or the form of a character. If "
        "they are one, spell it in one way",
        in_quotes(other->second), in_quotes(name));
  }
  return std::nullopt;
}

}  // namespace core

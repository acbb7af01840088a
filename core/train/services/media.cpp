// host.log_image, host.log_histogram, host.log_text, and host.media for the loggers that take them.
#include <fmt/format.h>

#include <algorithm>

#include "core/train/services/host.hpp"

namespace core {
namespace {

constexpr size_t kBins = 64;
constexpr size_t kMostTextBytes = size_t{1} << 20;

MediaItem image_item(Arguments arguments) {
  const std::vector<float> values = floats_of(arguments[1]);
  const int64_t height = arguments[2].as.i64;
  const int64_t width = arguments[3].as.i64;
  const bool has_size = std::min(height, width) >= 1 && std::max(height, width) <= kMaxViewSize;
  if (!has_size || (std::ssize(values) != height * width && std::ssize(values) != 3 * height * width)) {
    throw std::runtime_error(
        fmt::format("there are {} values for {} by {} pixels, expected 1 or 3 for each, and sides from 1 to {}",
                    values.size(), height, width, kMaxViewSize));
  }
  return picture_item(values, height, width);
}

MediaItem histogram_item(Arguments arguments) {
  std::vector<float> values = floats_of(arguments[1]);
  std::erase_if(values, [](float value) { return !std::isfinite(value); });
  if (values.empty()) return {"histogram", "", {0, 0, 0, 0, 0}};
  const double least = std::ranges::min(values);
  const double most = std::ranges::max(values);
  double sum = 0;
  double squares = 0;
  std::vector<double> counts(most > least ? kBins : 1);
  for (const double value : values) {
    sum += value;
    squares += value * value;
    ++counts[most > least ? std::min(kBins - 1, static_cast<size_t>((value - least) / (most - least) * kBins)) : 0];
  }
  counts.insert(counts.begin(), {least, most, sum, squares});
  return {"histogram", "", std::move(counts)};
}

MediaItem text_item(Arguments arguments) {
  const std::string_view text = arguments[1].as.str;
  if (text.size() > kMostTextBytes) throw std::runtime_error("the text is past the limit of 1 MiB");
  return {"text", is_plain_text(text) ? std::string(text) : printable(text)};
}

void check_media_name(std::string_view name) {
  constexpr size_t kMostLetters = 256;
  const auto is_allowed = [](char letter) { return is_name({&letter, 1}, "/.-"); };
  if (!name.empty() && name.size() <= kMostLetters && std::ranges::all_of(name, is_allowed)) return;
  throw std::runtime_error(
      fmt::format("the name is {}, expected 1 to {} letters, digits, _, /, . or -", in_quotes(name), kMostLetters));
}

}  // namespace

void offer_media(const Host& host) {
  Runtime& runtime = host.runtime;
  MediaLog& media = host.media;
  const auto is_lost =
      std::make_shared<bool>(host.world.is_first() && !media.has_loggers() && !host.state.run.rehearsal);
  for (const auto& [name, make] :
       {std::pair{"log_image", image_item}, {"log_histogram", histogram_item}, {"log_text", text_item}}) {
    runtime.offer_action(name, [&scalars = runtime.scalars, &log = host.log, &media, is_lost,
                                make](Arguments arguments) {
      check_media_name(arguments[0].as.str);
      if (std::exchange(*is_lost, false))
        log.warn(
            "a hook logs images, histograms or text, and no hook keeps them; add tensorboard or report to --plugins");
      media.add(make(arguments), arguments[0].as.str, scalars.step);
    });
  }
  runtime.offer("media", [&dispatcher = runtime.dispatcher(), &media](Arguments) {
    Arena& arena = dispatcher.arena();
    std::vector<sslrun_value> values;
    for (const auto& item : media.take(dispatcher.caller().name)) {
      std::vector<sslrun_value> numbers(item->numbers.size());
      std::ranges::transform(item->numbers, numbers.begin(), f64_value);
      values.push_back(arena.list({arena.text(item->kind), arena.text(item->name), i64_value(item->step),
                                   arena.bytes(item->bytes), arena.list(numbers)}));
    }
    return arena.list(values);
  });
}

}  // namespace core

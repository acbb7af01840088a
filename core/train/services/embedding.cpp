// host.embed and host.embed_samples.
#include <fmt/format.h>

#include "core/data/batch.hpp"
#include "core/train/services/host.hpp"

namespace core {
namespace {

void embed_from(Engine& engine, std::string_view from, const TensorView& images, float* features) {
  if (from == "trunk") return engine.embed(images, features);
  if (from == "teacher") return engine.embed_with_teacher(images, features);
  throw std::runtime_error(fmt::format("the source is {}, expected trunk or teacher", in_quotes(from)));
}

sslrun_value as_features(Runtime& runtime, const OwnedTensor& features) {
  return {SSLRUN_TENSOR, {.tensor = runtime.exporter.expose_full("features", features)}};
}

const Dataset& split_named(const Plan& plan, std::string_view split) {
  if (split == "train") return *plan.train;
  if (split == "test" && plan.test) return *plan.test;
  throw std::runtime_error(fmt::format("the data is {}, expected train{}", in_quotes(split),
                                       plan.test ? " or test" : ", since there is no data.test"));
}

// Where the config skips bad images, one is all zeros.
void fill_row(BatchBuffer& buffer, int64_t row, const Plan& plan, const Dataset& data, int64_t index) {
  if (index < 0 || index >= data.size())
    throw std::runtime_error(fmt::format("an index is {}, expected one from 0 to {}", index, data.size() - 1));
  try {
    buffer.fill(row, data, index, {});
  } catch (const BadImage& bad) {
    if (!skips_bad_images(plan.settings)) throw std::runtime_error(fmt::format("{} {}", data.place(index), bad.what()));
    data.tell_skipped(index, bad.what());
    std::fill_n(rows_of(buffer.batch().views[0], row, 1).floats(), plan.format.floats(), 0);
  }
}

}  // namespace

void offer_embedding(const Host& host) {
  Runtime& runtime = host.runtime;
  Engine& engine = host.engine;
  World& world = host.world;
  const Plan& plan = host.plan;
  runtime.offer("embed", [&](Arguments arguments) {
    std::vector<float> values = floats_of(arguments[1]);
    const InputFormat format{arguments[2].as.i64, plan.format.channels};
    if (format.size < 1 || format.size > kMaxViewSize || values.empty() || std::ssize(values) % format.floats() != 0) {
      throw std::runtime_error(fmt::format("there are {0} values, expected whole images of {1} by {1} with {2}",
                                           values.size(), format.size, counted(format.channels, "channel")));
    }
    runtime.exporter.write_back();
    world.all_gather(runtime.call_of(fmt::format("host.embed from {}", in_quotes(arguments[0].as.str))), "");
    const int64_t count = std::ssize(values) / format.floats();
    const OwnedTensor features = make_tensor(Element::kFloat32, {count, engine.feature_size()});
    embed_from(engine, arguments[0].as.str, as_images(values.data(), count, format), features.view.floats());
    return as_features(runtime, features);
  });
  runtime.offer("embed_samples", [&](Arguments arguments) {
    const Dataset& data = split_named(plan, arguments[1].as.str);
    const Arguments indices = items_of(arguments[2], SSLRUN_I64);
    const int64_t count = std::ssize(indices);
    if (count == 0) throw std::runtime_error("the list is empty, expected at least one index");
    runtime.exporter.write_back();
    world.all_gather(
        runtime.call_of(fmt::format("host.embed_samples of {} from {}", count, in_quotes(arguments[0].as.str))), "");
    const std::vector transforms = {ViewTransform::for_eval(plan.settings, plan.format, false)};
    const int64_t most_rows = std::min(count, std::max<int64_t>(1, plan.schedule.micro_batch_size() / world.size));
    BatchBuffer buffer(transforms, most_rows);
    const OwnedTensor features = make_tensor(Element::kFloat32, {count, engine.feature_size()});
    for (int64_t first = 0; first < count; first += most_rows) {
      const int64_t rows = std::min(most_rows, count - first);
      buffer.resize(rows);
      for (int64_t row = 0; row < rows; ++row) fill_row(buffer, row, plan, data, indices[first + row].as.i64);
      embed_from(engine, arguments[0].as.str, buffer.batch().views[0], rows_of(features.view, first, rows).floats());
    }
    return as_features(runtime, features);
  });
}

}  // namespace core

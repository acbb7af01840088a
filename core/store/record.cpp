#include "core/store/record.hpp"

#include <fmt/format.h>

#include "core/base/json.hpp"

namespace core {
namespace {

// JSON has no NaN and no infinity, so those are text.
Json exact(double value) { return std::isfinite(value) ? Json(value) : Json(fmt::format("{}", value)); }
double from_exact(const Json& json) {
  return json.is_string() ? std::stod(json.get<std::string>()) : json.get<double>();
}

Json encode_position(const Position& position) {
  Json history = Json::array();
  for (const EpochRecord& epoch : position.history) {
    Json metrics = Json::object();
    for (const auto& [name, value] : epoch.metrics) metrics[name] = exact(value);
    history.push_back({{"epoch", epoch.epoch}, {"step", epoch.step}, {"metrics", metrics}});
  }
  Json changes = Json::object();
  for (const auto& [name, change] : position.changes) {
    changes[name] = {{"before", exact(change.before)},
                     {"before_by_image", change.before_by_image},
                     {"after", exact(change.after)},
                     {"margin", exact(change.margin)},
                     {"step", change.step}};
  }
  return {{"step", position.step},
          {"updates", position.updates},
          {"epoch_end_is_due", position.epoch_end_is_due},
          {"votes",
           {{"skip", position.skip},
            {"rewind", position.rewind},
            {"stop", position.stop},
            {"evaluate", position.evaluate}}},
          {"evaluation_is_due", position.evaluation_is_due},
          {"results", position.results},
          {"baseline_of", position.baseline_of},
          {"changes", changes},
          {"epoch_loss", exact(position.epoch_loss)},
          {"epoch_updates", position.epoch_updates},
          {"seconds", position.seconds},
          {"history", history}};
}

Position decode_position(const Json& json) {
  const Json& votes = json.at("votes");
  Position position{json.at("step"),
                    json.at("updates"),
                    json.at("epoch_end_is_due"),
                    votes.at("skip"),
                    votes.at("rewind"),
                    votes.at("stop"),
                    from_exact(json.at("epoch_loss")),
                    json.at("epoch_updates"),
                    json.at("seconds"),
                    {},
                    votes.value("evaluate", ""),
                    json.value("evaluation_is_due", false),
                    json.value("results", Names{}),
                    json.value("baseline_of", "")};
  const Json changes = json.value("changes", Json::object());
  for (const auto& [name, change] : changes.items()) {
    position.changes[name] = {from_exact(change.at("before")), change.at("before_by_image"),
                              from_exact(change.at("after")), from_exact(change.at("margin")), change.at("step")};
  }
  if (position.updates < 0 || position.updates > position.step) throw std::runtime_error("its step counts do not fit");
  for (const Json& epoch : json.at("history")) {
    position.history.push_back({epoch.at("epoch"), epoch.at("step"), {}});
    for (const auto& [name, value] : epoch.at("metrics").items())
      position.history.back().metrics[name] = from_exact(value);
  }
  return position;
}

}  // namespace

std::string encode_record(const CheckpointRecord& record) {
  Json hooks = Json::array();
  for (const HookRecord& hook : record.hooks) {
    hooks.push_back({{"instance", hook.instance},
                     {"name", hook.name},
                     {"version", hook.version},
                     {"digest", hook.digest},
                     {"state_version", hook.state_version}});
  }
  Json metrics = Json::object();
  for (const Metric& metric : record.metrics)
    metrics[metric.name] = {{"value", exact(metric.value)}, {"step", metric.step}};
  return to_text({{"format", kCheckpointFormat},
                  {"resumable", record.resumable},
                  {"run_id", record.run_id},
                  {"data", record.data},
                  {"data_sample", record.data_sample},
                  {"failure", record.failure},
                  {"channels", record.channels},
                  {"image_size", record.image_size},
                  {"labels", record.labels},
                  {"frozen", record.frozen},
                  {"held", record.held},
                  {"position", encode_position(record.position)},
                  {"hooks", hooks},
                  {"metrics", metrics},
                  {"factors", record.factors},
                  {"config", record.config}});
}

CheckpointRecord decode_record(std::string_view text) {
  const Json json = parse_json(text);
  if (const int64_t format = json.at("format"); format > kCheckpointFormat) {
    throw NewerFormat(fmt::format("it has format {}, and this ssl-run reads up to {}", format, kCheckpointFormat));
  }
  CheckpointRecord record{json.at("resumable"),
                          json.at("run_id"),
                          json.at("config"),
                          json.at("data"),
                          json.at("channels"),
                          json.at("image_size"),
                          json.at("labels"),
                          json.at("frozen"),
                          decode_position(json.at("position")),
                          {},
                          {},
                          json.at("factors"),
                          json.value("data_sample", Names{}),
                          json.value("failure", ""),
                          json.value("held", decltype(record.held){})};
  for (const Json& hook : json.at("hooks")) {
    record.hooks.push_back(
        {hook.at("instance"), hook.at("name"), hook.at("version"), hook.at("digest"), hook.at("state_version")});
  }
  for (const auto& [name, metric] : json.at("metrics").items()) {
    record.metrics.push_back({name, from_exact(metric.at("value")), metric.at("step")});
  }
  return record;
}

}  // namespace core

// host.upload and host.wait_for_uploads.
#include <algorithm>

#include "core/base/clock.hpp"
#include "core/startup/bucket_start.hpp"
#include "core/train/services/host.hpp"
#include "core/train/summary.hpp"
#include "core/upload/uploader.hpp"

namespace core {
namespace {

// The other ranks wait for this one meanwhile, and would take it for stuck at train.timeout_s.
double longest_wait_for_uploads(const Host& host) {
  constexpr double kYear = 365 * 86400;
  return host.world.size == 1 ? kYear : 0.8 * host.plan.settings.train.number("timeout_s");
}

Names further_uploads(const sslrun_value& list) {
  Names names;
  for (const sslrun_value& item : items_of(list, SSLRUN_STR)) {
    std::string& name = names.emplace_back(fs::path(item.as.str).lexically_normal());
    if (name.ends_with('/')) name.pop_back();
    if (is_uploadable_name(name)) continue;
    throw std::runtime_error(in_quotes(item.as.str) +
                             " cannot be copied, expected a name within the output folder that is not hidden, and not "
                             "checkpoints or previous-N");
  }
  return names;
}

}  // namespace

void offer_uploads(const Host& host) {
  const auto uploaders = std::make_shared<std::map<std::string, Uploader>>();
  const bool sends = !host.state.run.rehearsal && host.world.is_first();
  host.runtime.offer_action("upload", [uploaders, sends, &plan = host.plan, &state = host.state,
                                       &callbacks = host.callbacks, summary = host.summary](Arguments arguments) {
    std::string url = arguments[0].as.str;
    if (const std::string fault = fault_in_run_url(url); !fault.empty())
      throw std::runtime_error("the address " + fault);
    if (arguments[1].as.i64 < 0) throw std::runtime_error("the count is negative");
    CopyOrder order{plan.out, state.run.id, state.run.attempt, arguments[1].as.i64, further_uploads(arguments[2])};
    if (!sends) return;
    std::ranges::move(outputs_to_copy(plan), std::back_inserter(order.files));
    for (const fs::path result : existing_results(state)) order.files.push_back(result.lexically_relative(plan.out));
    if (callbacks.is_in(Event::on_end)) order.summary = summary();
    if (url.ends_with('/')) url.pop_back();
    uploaders->try_emplace(url, url).first->second.submit(std::move(order));
  });
  host.runtime.offer("wait_for_uploads", [uploaders, longest = longest_wait_for_uploads(host)](Arguments arguments) {
    const double seconds = arguments[0].as.f64;
    if (std::isnan(seconds) || seconds < 0) throw std::runtime_error("the time is negative, or no number");
    const Clock::time_point began = Clock::now();
    bool is_done = true;
    for (auto& [url, uploader] : *uploaders)
      is_done &= uploader.wait(std::min(seconds, longest) - seconds_since(began));
    return bool_value(is_done);
  });
}

}  // namespace core

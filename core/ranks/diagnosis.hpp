// What ranks report about themselves, and whom that shows to be at fault when the job stands still.
#pragma once

#include "core/ranks/network.hpp"

namespace core {

struct Heartbeat {
  int64_t beat = 0;  // counts up for as long as the rank lives
  Waiting waiting = Waiting::kNo;
  double stalled = 0;   // seconds since it last made progress
  std::string where{};  // such as "at step 3, in on_step of hook 'audit'"
};

std::string encode_heartbeat(const Heartbeat& heartbeat);
Heartbeat decode_heartbeat(const std::string& text);

struct RankStatus {
  Heartbeat heartbeat{};  // the newest
  bool is_silent = false;
};

// There is one for each rank. `failure` is that of a connection, if any.
std::string diagnose(const std::vector<RankStatus>& ranks, const std::string& failure);

}  // namespace core

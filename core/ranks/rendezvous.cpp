#include "core/ranks/rendezvous.hpp"

#include <fmt/format.h>
#include <netdb.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "core/base/json.hpp"
#include "core/base/problems.hpp"
#include "core/base/signals.hpp"
#include "core/ranks/distributed_world.hpp"
#include "core/ranks/roll_call.hpp"

namespace core {
namespace {

constexpr double kFarewellSeconds = 2;
constexpr const char* kFix =
    "see that every rank is started and can reach that port, or raise train.timeout_s if one is only slow";

bool is_loopback(const std::string& address) { return address.starts_with("127.") || address == "::1"; }

std::string numeric(const sockaddr* address, socklen_t size) {
  std::array<char, NI_MAXHOST> text{};
  getnameinfo(address, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.data();
}

struct Route {
  std::string from;
  std::string to;
};

// Connecting a datagram socket sends nothing, and tells which address the kernel would send from. IPv4 comes first,
// since all ranks must settle on one family.
Route route_to(const RankInfo& info) {
  Route route;
  for (const int family : {AF_INET, AF_INET6}) {
    addrinfo hints{};
    hints.ai_family = family;
    hints.ai_socktype = SOCK_DGRAM;
    addrinfo* found = nullptr;
    if (!route.from.empty() || getaddrinfo(info.host.c_str(), std::to_string(info.port).c_str(), &hints, &found) != 0)
      continue;
    const int probe = socket(family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    sockaddr_storage own{};
    socklen_t size = sizeof own;
    auto* plain = reinterpret_cast<sockaddr*>(&own);
    if (connect(probe, found->ai_addr, found->ai_addrlen) == 0 && getsockname(probe, plain, &size) == 0)
      route = {numeric(plain, size), numeric(found->ai_addr, found->ai_addrlen)};
    close(probe);
    freeaddrinfo(found);
  }
  return route;
}

}  // namespace

Rendezvous::Rendezvous(const Network& network, RankInfo info, double timeout)
    : network_(network), info_(std::move(info)), timeout_(timeout) {
  if (info_.size == 1) return;
  if (info_.rank == 0 && !info_.store_is_given)
    server_.emplace(network, info_.host == "127.0.0.1" || info_.host == "localhost", info_.port);
  Attendance attendance;
  try {
    // Those of --ranks have no job: they start together, at a store that is new.
    if (!info_.job.empty()) attendance = call_roll(network, info_, timeout);
    info_.job = attendance.job;
    if (attendance.missing.empty()) store_ = network.connect(info_, prefix_of(info_), timeout);
  } catch (const std::exception& error) {
    // The same signal may have ended rank 0, and the store with it.
    if (!pending_signal().empty()) throw Interrupted(pending_signal());
    refuse_lost(error.what());
  }
  if (!attendance.missing.empty()) {
    // For the others to read who is missing.
    if (server_ && std::ssize(attendance.missing) + 1 < info_.size)
      std::this_thread::sleep_for(std::chrono::duration<double>(kFarewellSeconds));
    refuse_missing(attendance.missing);
  }
  is_restart_ = attendance.is_restart;
  find_own_address();
}

// Whoever serves the store stays until the others have read its last word.
Rendezvous::~Rendezvous() {
  if (!store_ || info_.store_is_given) return;
  try {
    store_->set(fmt::format("farewell/{}", info_.rank), "");
    const Clock::time_point began = Clock::now();
    for (int rank = 1; server_ && rank < info_.size; ++rank)
      wait_for(fmt::format("farewell/{}", rank), began, kFarewellSeconds);
  } catch (const std::exception&) {
    store_.reset();
  }
}

// On the store's own machine its name often means loopback. The others then say by which address they know it.
void Rendezvous::find_own_address() {
  const Route route = route_to(info_);
  address_ = route.from;
  for (const std::string& known_as : all_gather(route.to)) {
    if (is_loopback(address_) && !known_as.empty() && !is_loopback(known_as)) address_ = known_as;
  }
}

void Rendezvous::refuse_lost(const std::string& error) const {
  throw Refusal(Problem{
      fmt::format("rank {} cannot reach the job at {}:{}: {}", info_.rank, info_.host, info_.port, error), kFix});
}

void Rendezvous::refuse_missing(const Names& missing) const {
  throw Refusal(Problem{fmt::format("{} of {} did not come to {}:{} within {} s", listed(missing, 8), info_.size,
                                    info_.host, info_.port, timeout_),
                        kFix});
}

std::optional<std::string> Rendezvous::wait_for(const std::string& key, Clock::time_point began, double seconds) {
  std::optional<std::string> value;
  while (!(value = store_->find(key)) && seconds_since(began) < seconds) {
    if (const std::optional<std::string> death = store_->find(kDeathKey)) throw std::runtime_error(*death);
    std::this_thread::sleep_for(std::chrono::duration<double>(std::clamp(seconds_since(began) / 20, 0.001, 0.2)));
  }
  return value;
}

// A list with each rank's text, or null for one that has not come.
std::string Rendezvous::collect_all(const std::string& round) {
  const Clock::time_point began = Clock::now();
  Json all = Json::array();
  for (int rank = 0; rank < info_.size; ++rank) {
    const std::optional<std::string> text = wait_for(fmt::format("{}/{}", round, rank), began, timeout_);
    all.push_back(text ? Json(*text) : Json());
  }
  return to_text(all);
}

Names Rendezvous::all_gather(const std::string& mine) {
  if (info_.size == 1) return {mine};
  const std::string round = fmt::format("round/{}", ++rounds_);
  std::optional<std::string> text;
  try {
    store_->set(fmt::format("{}/{}", round, info_.rank), mine);
    if (info_.rank == 0) store_->set(round, collect_all(round));
    text = wait_for(round, Clock::now(), 2 * timeout_);
  } catch (const std::exception& error) {
    refuse_lost(error.what());
  }
  Names all;
  Names missing;
  for (const Json& each : text ? parse_json(*text) : Json::array({nullptr})) {
    if (each.is_null()) missing.push_back(fmt::format("rank {}", all.size()));
    all.push_back(each.is_null() ? "" : each.get<std::string>());
  }
  if (!missing.empty()) refuse_missing(missing);
  return all;
}

std::unique_ptr<World> Rendezvous::form_world(const std::string& name, WatchdogCallbacks callbacks) const {
  if (info_.size == 1) return std::make_unique<World>();
  return std::make_unique<DistributedWorld>(network_, info_, name, address_, timeout_, std::move(callbacks));
}

}  // namespace core

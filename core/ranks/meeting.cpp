#include "core/ranks/meeting.hpp"

#include <fmt/format.h>
#include <netdb.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "core/base/problems.hpp"
#include "core/ranks/crew.hpp"
#include "core/store/json.hpp"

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
Route route_to(const Place& place) {
  Route route;
  for (const int family : {AF_INET, AF_INET6}) {
    addrinfo hints{};
    hints.ai_family = family;
    hints.ai_socktype = SOCK_DGRAM;
    addrinfo* found = nullptr;
    if (!route.from.empty() || getaddrinfo(place.host.c_str(), std::to_string(place.port).c_str(), &hints, &found) != 0)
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

Meeting::Meeting(const Network& network, Place place, double timeout)
    : network_(network), place_(std::move(place)), timeout_(timeout) {
  if (place_.size == 1) return;
  if (place_.rank == 0 && !place_.store_is_given)
    server_.emplace(network, place_.host == "127.0.0.1" || place_.host == "localhost", place_.port);
  try {
    store_ = network.connect(place_, prefix_of(place_), timeout);
  } catch (const std::exception& error) {
    refuse_lost(error.what());
  }
  find_own_address();
}

// Whoever serves the store stays until the others have read its last word.
Meeting::~Meeting() {
  if (!store_ || place_.store_is_given) return;
  try {
    store_->set(fmt::format("farewell/{}", place_.rank), "");
    const Clock::time_point began = Clock::now();
    for (int rank = 1; server_ && rank < place_.size; ++rank)
      wait_for(fmt::format("farewell/{}", rank), began, kFarewellSeconds);
  } catch (const std::exception&) {
    store_.reset();
  }
}

// On the store's own machine its name often means loopback. The others then say by which address they know it.
void Meeting::find_own_address() {
  const Route route = route_to(place_);
  address_ = route.from;
  for (const std::string& known_as : exchange(route.to)) {
    if (is_loopback(address_) && !known_as.empty() && !is_loopback(known_as)) address_ = known_as;
  }
}

void Meeting::refuse_lost(const std::string& error) const {
  throw Refusal(Problem{
      fmt::format("rank {} cannot reach the job at {}:{}: {}", place_.rank, place_.host, place_.port, error), kFix});
}

std::optional<std::string> Meeting::wait_for(const std::string& key, Clock::time_point began, double seconds) {
  std::optional<std::string> value;
  while (!(value = store_->find(key)) && seconds_since(began) < seconds) {
    if (const std::optional<std::string> death = store_->find(kDeathKey)) throw std::runtime_error(*death);
    std::this_thread::sleep_for(std::chrono::duration<double>(std::clamp(seconds_since(began) / 20, 0.001, 0.2)));
  }
  return value;
}

// A list with each rank's text, or null for one that has not come.
std::string Meeting::collect_all(const std::string& round) {
  const Clock::time_point began = Clock::now();
  Json all = Json::array();
  for (int rank = 0; rank < place_.size; ++rank) {
    const std::optional<std::string> text = wait_for(fmt::format("{}/{}", round, rank), began, timeout_);
    all.push_back(text ? Json(*text) : Json());
  }
  return to_text(all);
}

Names Meeting::exchange(const std::string& mine) {
  if (place_.size == 1) return {mine};
  const std::string round = fmt::format("round/{}", ++rounds_);
  std::optional<std::string> text;
  try {
    store_->set(fmt::format("{}/{}", round, place_.rank), mine);
    if (place_.rank == 0) store_->set(round, collect_all(round));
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
  if (missing.empty()) return all;
  throw Refusal(Problem{fmt::format("{} of {} did not come to {}:{} within {} s", listed(missing, 8), place_.size,
                                    place_.host, place_.port, timeout_),
                        kFix});
}

std::unique_ptr<Team> Meeting::form_team(const std::string& name, Witness witness) const {
  if (place_.size == 1) return std::make_unique<Team>();
  return std::make_unique<Crew>(network_, place_, name, address_, timeout_, std::move(witness));
}

}  // namespace core

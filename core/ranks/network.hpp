// What ranks need of c10d. The engine's library implements it, since only that sees LibTorch.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "core/ranks/rank_info.hpp"
#include "core/ranks/world.hpp"

namespace core {

// One connection to the store. It starts no thread. What fails throws a std::exception.
class Store {
 public:
  virtual ~Store() = default;

  virtual void set(const std::string& key, const std::string& value) = 0;
  virtual std::optional<std::string> find(const std::string& key) = 0;

  // Sets the key unless it has a value, and gives the value that stands.
  virtual std::string claim(const std::string& key, const std::string& value) = 0;
};

enum class Waiting { kNo, kOnHost, kOnModel };

// Stands by while a rank waits for the others.
class Waiter {
 public:
  virtual ~Waiter() = default;

  virtual void set_waiting(Waiting how) = 0;

  // Asked now and then during a wait, from any thread. Throws RankFailure if there is no use in going on.
  virtual void check() = 0;

  // A connection has failed. Finds out why, and throws RankFailure.
  virtual void connection_failed(const std::string& error) = 0;
};

class Communicator {
 public:
  virtual ~Communicator() = default;

  // `all` has room for every rank's bytes, and each gives as many.
  virtual void all_gather(std::span<const char> mine, std::span<char> all) = 0;

  // The ranks have broken up. Frees the GPU of collectives that would never end, so that tensors can still be read.
  virtual void abandon() {}

  // After that: whether the last update may have used what such a collective left, so that the weights are garbage.
  virtual bool has_spoilt_update() const { return false; }
};

// Keys live under `prefix`. `seconds` is how long the other side may take to appear.
struct Network {
  // Serves a store on a listening socket, for as long as the result lives.
  std::shared_ptr<void> (*serve)(int socket, int port);

  std::unique_ptr<Store> (*connect)(const RankInfo& info, const std::string& prefix, double seconds);

  // `address` is the one of this machine's at which the others can reach it.
  std::unique_ptr<Communicator> (*join)(const RankInfo& info, const std::string& prefix, const std::string& address,
                                        double seconds, Waiter& waiter);
};

}  // namespace core

extern "C" __attribute__((visibility("default"))) const core::Network sslrun_network;

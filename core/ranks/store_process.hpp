// The store at which ranks meet, served by a process of its own: the ranks may have no thread before the rehearsal, and
// the store must still answer when one of them hangs.
#pragma once

#include <sys/types.h>

#include "core/ranks/network.hpp"

namespace core {

// It ends with this object, or with the process that made it.
class StoreProcess {
 public:
  // Port 0 is any free one. Refuses one that is taken.
  StoreProcess(const Network& network, bool loopback_only, int port);
  StoreProcess(const StoreProcess&) = delete;
  StoreProcess& operator=(const StoreProcess&) = delete;
  ~StoreProcess();

  int port() const { return port_; }

 private:
  int port_;
  pid_t owner_;
  pid_t server_;
};

// Like fork, but the child is killed when its parent ends. Throws std::system_error.
pid_t fork_dependent();

}  // namespace core

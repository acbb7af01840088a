#include "core/ranks/store_process.hpp"

#include <fmt/format.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "core/base/python.hpp"

#include "core/base/problems.hpp"

namespace core {
namespace {

// Gives -1 if it cannot. With port 0, it sets the one that it got.
template <class Address>
int listen_at(int family, Address address, in_port_t Address::* port_field, int& port) {
  const int listener = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const int yes = 1;
  const int no = 0;
  setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  if (family == AF_INET6) setsockopt(listener, IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof no);
  address.*port_field = htons(static_cast<uint16_t>(port));
  socklen_t size = sizeof address;
  auto* plain = reinterpret_cast<sockaddr*>(&address);
  if (bind(listener, plain, size) != 0 || listen(listener, SOMAXCONN) != 0 ||
      getsockname(listener, plain, &size) != 0) {
    const int error = errno;
    close(listener);
    errno = error;
    return -1;
  }
  port = ntohs(address.*port_field);
  return listener;
}

int open_port(bool loopback_only, int& port) {
  sockaddr_in6 any{};
  any.sin6_family = AF_INET6;
  int listener = loopback_only ? -1 : listen_at(AF_INET6, any, &sockaddr_in6::sin6_port, port);
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(loopback_only ? INADDR_LOOPBACK : INADDR_ANY);
  if (listener < 0) listener = listen_at(AF_INET, address, &sockaddr_in::sin_port, port);
  if (listener >= 0) return listener;
  throw Refusal(
      Problem{fmt::format("port {}, at which the ranks meet, cannot be opened: {}", port, std::strerror(errno)),
              "set MASTER_PORT to a free one, on all ranks"});
}

}  // namespace

StoreProcess::StoreProcess(const Network& network, bool loopback_only, int port) : port_(port), owner_(getpid()) {
  const int listener = open_port(loopback_only, port_);
  server_ = fork_dependent();
  if (server_ != 0) {
    close(listener);
    return;
  }
  // The ranks still need it while they save after one of these.
  for (const int number : {SIGTERM, SIGINT, SIGUSR1, SIGHUP}) std::signal(number, SIG_IGN);
  try {
    const std::shared_ptr<void> serving = network.serve(listener, port_);
    while (true) pause();
  } catch (const std::exception& error) {
    tell(fmt::format("error: the ranks' store cannot be served: {}", error.what()));
  }
  _exit(1);
}

StoreProcess::~StoreProcess() {
  if (getpid() != owner_) return;
  kill(server_, SIGKILL);
  waitpid(server_, nullptr, 0);
}

pid_t fork_dependent() {
  std::signal(SIGCHLD, SIG_DFL);
  std::fflush(nullptr);
  const pid_t parent = getpid();
  const pid_t child = fork_process();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)) _exit(1);
  return child;
}

}  // namespace core

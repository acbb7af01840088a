#pragma once

#include <arpa/inet.h>
#include <poll.h>
#include <unistd.h>

#include <string>
#include <system_error>

namespace support {

// A server that answers when the test says so.
class Listener {
 public:
  explicit Listener(const std::string& host) : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    sockaddr_in address{AF_INET, 0, {inet_addr(host.c_str())}, {}};
    socklen_t size = sizeof address;
    auto* any = reinterpret_cast<sockaddr*>(&address);
    if (bind(socket_, any, size) != 0 || listen(socket_, 4) != 0 || getsockname(socket_, any, &size) != 0)
      throw std::system_error(errno, std::generic_category(), "cannot listen on " + host);
    place = host + ":" + std::to_string(ntohs(address.sin_port));
  }
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener() { close(socket_); }

  bool has_caller() const {
    pollfd waiting{socket_, POLLIN, 0};
    return poll(&waiting, 1, 0) > 0;
  }

  // Gives the request, with its body.
  std::string answer(const std::string& response) const {
    const int caller = accept(socket_, nullptr, nullptr);
    std::string request;
    char block[4096];
    for (ssize_t count = 0; !is_whole(request) && (count = recv(caller, block, sizeof block, 0)) > 0;)
      request.append(block, static_cast<size_t>(count));
    send(caller, response.data(), response.size(), MSG_NOSIGNAL);
    close(caller);
    return request;
  }

  std::string place;

 private:
  static bool is_whole(const std::string& request) {
    const size_t end = request.find("\r\n\r\n");
    const size_t length = request.find("Content-Length: ");
    return end != std::string::npos &&
           (length > end || request.size() >= end + 4 + std::stoul(request.substr(length + 16)));
  }

  int socket_;
};

}  // namespace support

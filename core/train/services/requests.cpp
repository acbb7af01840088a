// host.http_request and host.http_response.
#include "core/http/client.hpp"
#include "core/train/services/host.hpp"

namespace core {

void offer_requests(const Host& host) {
  Runtime& runtime = host.runtime;
  std::shared_ptr<HttpClient> client;
  if (host.plan.any_hook_needs("host.http_request") || host.plan.any_hook_needs("host.http_response"))
    client = std::make_shared<HttpClient>(host.state.run.rehearsal ? "nothing is sent in the rehearsal" : "");
  runtime.offer("http_request", [client](Arguments arguments) {
    HttpRequest request{arguments[0].as.str, arguments[1].as.str, {}, std::string(bytes_of(arguments[3]))};
    for (const sslrun_value& header : items_of(arguments[2], SSLRUN_STR)) request.headers.emplace_back(header.as.str);
    return i64_value(client->submit(std::move(request)));
  });
  runtime.offer("http_response", [client, &arena = runtime.dispatcher().arena()](Arguments arguments) {
    const HttpResponse response = client->response(arguments[0].as.i64, arguments[1].as.f64);
    return arena.list({i64_value(response.status), arena.bytes(response.body)});
  });
}

}  // namespace core

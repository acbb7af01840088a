#include "core/http/transfer.hpp"

#include <unistd.h>

#include <pugixml.hpp>

#include "core/http/curl/exchange.hpp"

namespace core {
namespace {

constexpr long kStalledSeconds = 30;
constexpr long kBufferBytes = 128 << 10;

// A handle keeps its connections open. After a fork they are still the parent's, so the child leaves them alone.
class ThreadHandle {
 public:
  ~ThreadHandle() { disown_after_fork(); }

  CURL* reset() {
    disown_after_fork();
    if (!curl_) curl_.reset(curl_easy_init());
    curl_easy_reset(curl_.get());
    return curl_.get();
  }

 private:
  void disown_after_fork() {
    if (owner_ != getpid()) parents_ = curl_.release();
    owner_ = getpid();
  }

  CurlHandle curl_;
  CURL* parents_ = nullptr;
  pid_t owner_ = getpid();
};

struct Receiver {
  const Exchange& exchange;
  const TakeBody& take;
  const std::function<bool()>& is_cancelled;
  HttpAnswer answer{};
  bool has_enough = false;
  std::exception_ptr thrown{};  // which must not pass through libcurl

  void read_head() {
    if (answer.status == 0) answer = {exchange.status(), exchange.answer_headers(-1, -1)};
  }
};

size_t receive(const char* data, size_t /*one*/, size_t count, void* context) {
  Receiver& receiver = *static_cast<Receiver*>(context);
  try {
    receiver.read_head();
    receiver.has_enough = !receiver.take(receiver.answer, {data, count});
  } catch (...) {
    receiver.thrown = std::current_exception();
  }
  return receiver.has_enough || receiver.thrown ? 0 : count;
}

int ask_to_go_on(void* receiver, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return static_cast<Receiver*>(receiver)->is_cancelled() ? 1 : 0;
}

HttpAnswer transfer(const HttpTransfer& request, const TakeBody& take, const std::function<bool()>& is_cancelled) {
  thread_local ThreadHandle handle;
  Exchange exchange(handle.reset(), request.url, request.headers);
  Receiver receiver{exchange, take, is_cancelled};
  if (request.method != "GET") exchange.set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  if (request.method == "PUT" || request.method == "POST") {
    exchange.set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    exchange.set(CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
  }
  if (const auto& [region, key_id, secret] = request.signature; !region.empty()) {
    exchange.set(CURLOPT_AWS_SIGV4, ("aws:amz:" + region + ":s3").c_str());
    exchange.set(CURLOPT_USERNAME, key_id.c_str());
    exchange.set(CURLOPT_PASSWORD, secret.c_str());
  }
  if (request.is_to_the_web) {
    exchange.follow_redirects(request.url);
    exchange.set(CURLOPT_NETRC, static_cast<long>(CURL_NETRC_OPTIONAL));
  }
  exchange.set(CURLOPT_USERAGENT, "ssl-run");
  exchange.set(CURLOPT_BUFFERSIZE, kBufferBytes);
  exchange.set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  exchange.set(CURLOPT_LOW_SPEED_TIME, kStalledSeconds);
  exchange.set(CURLOPT_WRITEFUNCTION, receive);
  exchange.set(CURLOPT_WRITEDATA, &receiver);
  exchange.set(CURLOPT_XFERINFOFUNCTION, ask_to_go_on);
  exchange.set(CURLOPT_XFERINFODATA, &receiver);
  exchange.set(CURLOPT_NOPROGRESS, 0L);
  const CURLcode code = exchange.perform();
  if (receiver.thrown) std::rethrow_exception(receiver.thrown);
  receiver.read_head();
  if (code == CURLE_OK || receiver.has_enough) return receiver.answer;
  receiver.answer.failure = curl_easy_strerror(code);
  receiver.answer.is_lasting = code == CURLE_URL_MALFORMAT || code == CURLE_UNSUPPORTED_PROTOCOL ||
                               code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE ||
                               code == CURLE_TOO_MANY_REDIRECTS;
  return receiver.answer;
}

std::string escape(std::string_view text) {
  if (text.empty()) return "";  // libcurl would look for the text's end
  const std::unique_ptr<char, decltype(&curl_free)> escaped(
      curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
  if (!escaped) throw std::bad_alloc();
  return escaped.get();
}

std::vector<XmlFields> select_xml(std::string_view xml, const char* xpath) {
  pugi::xml_document document;
  std::vector<XmlFields> found;
  if (!document.load_buffer(xml.data(), xml.size(), pugi::parse_default | pugi::parse_ws_pcdata_single)) return found;
  for (const pugi::xpath_node& element : document.select_nodes(xpath)) {
    XmlFields& fields = found.emplace_back();
    for (const pugi::xml_node& child : element.node().children()) fields[child.name()] = child.child_value();
  }
  return found;
}

}  // namespace
}  // namespace core

extern "C" [[gnu::visibility("default")]] const core::TransferModule sslrun_transfer = {core::transfer, core::escape,
                                                                                        core::select_xml};

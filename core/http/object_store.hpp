// Files behind a URL. Requests are tried again where the service allows that, and no message holds a secret.
#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "core/base/files.hpp"
#include "core/base/problems.hpp"
#include "core/http/transfer.hpp"

namespace core {

struct RemoteObject {
  std::string url;  // as the user would write it
  int64_t bytes = 0;
  std::string version{};         // changes with the content; empty if the server does not say
  bool may_be_archived = false;  // it must then be restored before it can be read
};

// The service has refused, as it would again.
struct StoreError : std::runtime_error {
  StoreError(const Problem& problem, int64_t status)
      : std::runtime_error(problem.text), fix(problem.fix), status(status) {}

  std::string fix;
  int64_t status;  // of HTTP, or 0
};

// The service has been out of reach for too long, or the wait was ended by a signal or a CancelRequests.
struct Outage : StoreError {
  using StoreError::StoreError;
};

// While this exists, the thread's requests end soon after the flag is set.
class CancelRequests {
 public:
  explicit CancelRequests(const std::atomic<bool>& flag);
  CancelRequests(const CancelRequests&) = delete;
  CancelRequests& operator=(const CancelRequests&) = delete;
  ~CancelRequests();
};

// By itself it is a web server. Any thread may call it, and all of it throws StoreError.
class ObjectStore {
 public:
  // It waits so long for a service that has answered before, and a few seconds for one that never has.
  explicit ObjectStore(double retry_seconds) : retry_seconds_(retry_seconds) {}
  virtual ~ObjectStore() = default;

  // Nothing if there is no such object.
  virtual std::optional<RemoteObject> find(const std::string& url);

  virtual bool can_list() const { return false; }

  // Visits the objects whose URLs start with `prefix`.
  virtual void list(const std::string& /*prefix*/, const std::function<void(RemoteObject)>& /*visit*/) {}

  // Goes on where a connection was cut. Fails if the object is no longer of that size and version.
  void get(const RemoteObject& object, int64_t offset, int64_t bytes, const Sink& sink);

  // What tells this object from one with the same URL at another endpoint.
  virtual std::string address_of(const std::string& url) const { return url; }

 protected:
  using MakeRequest = std::function<HttpTransfer()>;

  virtual HttpTransfer request_for(const std::string& url) const { return {.url = url, .is_to_the_web = true}; }

  // As RemoteObject::version. Empty if the answer does not tell.
  virtual std::string version_in(const HttpAnswer& answer) const;

  // For an answer that is no success. Whether a request that is made anew might be one.
  virtual bool may_retry(const HttpTransfer& request, const HttpAnswer& answer);
  virtual Problem explain(const std::string& url, const HttpAnswer& answer) const;
  virtual std::string fix_for_silence() const { return "check the address and the network"; }

  bool has_succeeded() const { return has_succeeded_; }

  // Gives the first whole and successful answer. Without `take`, it has its body. It is not whole while `bytes_lacking`
  // is above 0, and whenever that falls, the time to retry starts anew.
  HttpAnswer perform(const std::string& url, const MakeRequest& make, const TakeBody& take = {},
                     const std::function<int64_t()>& bytes_lacking = {});

 private:
  bool has_just_given_up() const;
  void wait_to_retry(const std::string& url, const HttpAnswer& answer, int failures, double failing_seconds);

  double retry_seconds_;
  std::atomic<bool> has_answered_ = false;
  std::atomic<bool> has_succeeded_ = false;
  std::atomic<double> gave_up_at_ = -1e9;
  std::atomic<double> warned_at_ = -1e9;
};

// Whether a store of this process has thrown an Outage that was no cancelling.
bool has_met_outage();

// Each part between slashes is escaped.
std::string escaped_path(std::string_view path);

}  // namespace core

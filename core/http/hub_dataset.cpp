#include <fmt/format.h>

#include <algorithm>
#include <mutex>

#include "core/base/json.hpp"
#include "core/http/hub_settings.hpp"
#include "core/http/stores.hpp"

namespace core {
namespace {

class HubDataset : public ObjectStore {
 public:
  HubDataset(const std::string& url, double retry_seconds) : ObjectStore(retry_seconds) {
    const size_t start = url.starts_with("hf://datasets/") ? std::string_view("hf://datasets/").size() : 3;
    const size_t slash = url.find('/', start);
    root_ = url.substr(0, slash == std::string::npos ? slash : url.find('/', slash + 1));
    const size_t at = root_.find('@');
    repository_ = root_.substr(0, at).substr(start);
    if (at != std::string::npos) revision_ = root_.substr(at + 1);
    const size_t middle = repository_.find('/');
    if (middle == std::string::npos || !is_plain_part(repository_.substr(0, middle)) ||
        !is_plain_part(repository_.substr(middle + 1)) || !is_plain_part(revision_)) {
      throw StoreError({url + " names no data set, expected hf:ORG/NAME[@REVISION][/PATH]",
                        "write it as in hf:zalando-datasets/fashion_mnist"},
                       0);
    }
    if (is_hub_offline())
      throw StoreError({url + " is on the hub, and HF_HUB_OFFLINE is set", "unset it, or name a copy on disk"}, 0);
    root_ += '/';
  }

  std::optional<RemoteObject> find(const std::string& url) override {
    const std::vector<RemoteObject>& all = files();
    const auto found = std::ranges::lower_bound(all, url, {}, &RemoteObject::url);
    return found != all.end() && found->url == url ? std::optional(*found) : std::nullopt;
  }

  bool can_list() const override { return true; }

  void list(const std::string& prefix, const std::function<void(RemoteObject)>& visit) override {
    for (const RemoteObject& file : files()) {
      if (file.url.starts_with(prefix)) visit(file);
    }
  }

  std::string address_of(const std::string& url) const override { return endpoint_ + " " + url; }

 private:
  HttpTransfer request_to(const std::string& address) const {
    return {.url = address, .headers = headers_, .is_to_the_web = true};
  }

  HttpTransfer request_for(const std::string& url) const override {
    return request_to(fmt::format("{}/datasets/{}/resolve/{}/{}", endpoint_, repository_, revision_,
                                  escaped_path(url.substr(root_.size()))));
  }

  // What a commit holds never changes.
  std::string version_in(const HttpAnswer& /*answer*/) const override { return ""; }

  Problem explain(const std::string& url, const HttpAnswer& answer) const override {
    return {fmt::format("{} is nothing that the hub lets you read (status {})", url, answer.status),
            "correct the name or the revision; for a private or gated data set, set HF_TOKEN to a token that may "
            "read it"};
  }

  std::string fix_for_silence() const override { return "check the network and HF_ENDPOINT"; }

  // Only its query, so that the token goes to no other host.
  static std::string next_page_in(const HttpAnswer& answer) {
    const std::string links = answer.header("link");
    const size_t close = links.find(">; rel=\"next\"");
    if (close == std::string::npos) return "";
    const size_t query = links.rfind('?', close);
    return query == std::string::npos ? "" : links.substr(query, close - query);
  }

  const std::vector<RemoteObject>& files() {
    const std::scoped_lock lock(mutex_);
    if (files_) return *files_;
    const std::string name = root_.substr(0, root_.size() - 1);
    const auto ask = [&](const std::string& what) {
      return perform(name,
                     [&] { return request_to(fmt::format("{}/api/datasets/{}/{}", endpoint_, repository_, what)); });
    };
    std::vector<RemoteObject> files;
    try {
      revision_ = transfer_module().escape(parse_json(ask("revision/" + revision_).body).at("sha").get<std::string>());
      for (std::string query = "?recursive=true", last; !query.empty() && query != last;) {
        const HttpAnswer page = ask("tree/" + revision_ + query);
        for (const Json& entry : parse_json(page.body)) {
          if (entry.at("type") == "file")
            files.push_back({root_ + entry.at("path").get<std::string>(), entry.at("size"), entry.at("oid")});
        }
        last = std::exchange(query, next_page_in(page));
      }
    } catch (const Json::exception&) {
      throw StoreError({name + " cannot be listed: the server's answer is none of a hub's", fix_for_silence()}, 0);
    }
    std::ranges::sort(files, {}, &RemoteObject::url);
    return files_.emplace(std::move(files));
  }

  std::string endpoint_ = hub_endpoint();
  Names headers_ = hub_headers();
  std::string root_;  // as the user wrote it, with a slash at its end
  std::string repository_;
  std::string revision_ = "main";  // a commit, once the files are known
  std::mutex mutex_;
  std::optional<std::vector<RemoteObject>> files_;
};

}  // namespace

std::shared_ptr<ObjectStore> open_hub_dataset(const std::string& url, double retry_seconds) {
  return std::make_shared<HubDataset>(url, retry_seconds);
}

}  // namespace core

#include "core/files/digest.hpp"
#include "core/hooks/choose.hpp"
#include "core/hooks/link.hpp"
#include "core/store/run_folder.hpp"
#include "core/task/plan_parts.hpp"

namespace core {

void choose_and_link(Plan& plan, const Node& config, const Request& request, Problems& problems) {
  Choice choice = choose_hooks(config["plugins"], request.plugins, request.without, problems);
  Node written = Node::map();
  for (const Instance& instance : choice.instances) written.set(instance.name, instance.written);
  for (const std::string& name : choice.dropped) written.set(name, Node::scalar("off"));
  plan.config = plan.settings.written;
  plan.config.set("plugins", written);
  plan.hooks = std::move(choice.instances);
  // With a file unread, whatever it was to provide would be reported as missing too.
  if (!choice.is_whole) return;
  link(plan.hooks,
       {plan.settings.metrics(), keys_of(plan.settings.knobs), libtorch_version(),
        plan.settings.train.integer("accumulate"), host_outputs()},
       problems);
}

void take_digests(Instances& hooks) {
  std::map<fs::path, std::string> digests;
  for (Instance& instance : hooks) {
    std::string& digest = digests[instance.file.path];
    if (digest.empty()) digest = digest_of({MappedFile(instance.file.path).bytes()});
    instance.file.digest = digest;
  }
}

}  // namespace core

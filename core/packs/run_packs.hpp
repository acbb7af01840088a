// What a run takes from packs: its hooks, the configs that it extends, and the files that its paths name.
#pragma once

#include "core/config/config_reader.hpp"
#include "core/hooks/link/choose.hpp"
#include "core/packs/file_finder.hpp"

namespace core::packs {

class RunPacks : public PackSource, public ConfigReader {
 public:
  explicit RunPacks(std::map<std::string, Reference> pins = {}) : resolver_(std::move(pins)) {}
  RunPacks(const RunPacks&) = delete;
  RunPacks& operator=(const RunPacks&) = delete;

  Resolver& resolver() { return resolver_; }

  // Of the run that is being resumed, if one is. `read` takes from it what that run's first weights had told.
  Node earlier_config;

  // What flags and policies ask for has a say in which version's config is extended, so this comes before `load`.
  void hear_request(const HookRequest& wanted);

  // Forgets the pins, and every choice that has been made.
  void start_afresh();

  // Those whose configs or data files have been used, by name.
  const std::map<std::string, const Pack*>& with_files_used() const { return files_.packs_used(); }

  Node load(const fs::path& file, const Names& sets, Problems& problems) override;
  Settings read(const Node& config, Problems& problems) override;

  void hear(const Mention& mention) override { resolver_.hear(mention); }
  std::optional<Packed> find(const Mention& mention) override { return resolver_.find(mention); }
  Names names() const override;
  Instance instance_of(const std::string& name, const HookFile& file, const Node& given, Problems& problems) override;

 private:
  void hear_config(const Node& config);
  ConfigFile open_config(const Node& name);
  std::optional<LocatedPath> locate_option(const Key& key, const HookFile& file, const Node& given, Problems& problems);

  Resolver resolver_;
  FileFinder files_{resolver_};
  std::map<fs::path, ConfigFile> loose_configs_;  // each is read once, since it may be a pipe
};

}  // namespace core::packs

// The readers of the config's larger sections. Each fills its part of the settings, and of their `written`.
#pragma once

#include "core/config/components.hpp"
#include "core/config/settings.hpp"

namespace core {

struct Reading {
  const Node& config;
  Settings& settings;
  const Names& paths;  // of every key, to suggest for a misplaced one
  Problems& problems;
};

const std::vector<Key>& data_keys();
void read_data(const Reading& reading);

// `method`, `trunk` and `optimizer`.
void read_model(const Reading& reading);

// The keys of `eval` and of each mapping in it, by their section.
const std::map<std::string, std::vector<Key>>& eval_keys();
void read_eval(const Reading& reading);

// `method.views`. The default is YAML.
void read_views(const Reading& reading, const std::string& default_views, size_t least, size_t most);

}  // namespace core

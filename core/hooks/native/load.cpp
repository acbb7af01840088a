#include "core/hooks/native/load.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include "core/base/digest.hpp"
#include "core/base/shared_library.hpp"
#include "core/hooks/native/table.hpp"
#include "core/hooks/python/python_hook.hpp"

namespace core {
namespace {

std::string loader_error() {
  const char* why = dlerror();
  return why != nullptr ? why : "the loader gives no reason";
}

// The loader searches only for a name that it has not loaded yet. After this it has all that the hook needs, so neither
// a path in the hook nor LD_LIBRARY_PATH can offer it another.
void load_beforehand(const SystemLibrary& library) {
  if (dlopen(library.name.c_str(), RTLD_LAZY | RTLD_NOLOAD) != nullptr) return;
  void* const neighbour = dlopen(library.beside.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  const link_map* map = nullptr;
  if (neighbour == nullptr || dlinfo(neighbour, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0)
    throw std::runtime_error(fmt::format("it needs {}, and {} is not loaded", library.name, library.beside));
  const fs::path file = fs::path(map->l_name).replace_filename(library.name);
  if (dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL) == nullptr) throw std::runtime_error(loader_error());
}

void prepare(const HookFile& file) {
  if (file.packing) {
    // Were it closed, its number would come round again, and the loader would take that path for this library.
    static auto& kept = *new std::vector<std::shared_ptr<const Descriptor>>;
    kept.push_back(file.packing->sealed);
    for (const SystemLibrary& library : file.packing->libraries) load_beforehand(library);
  } else if (!file.digest.empty() && digest_of({MappedFile(file.path).bytes()}) != file.digest) {
    throw Refusal(Problem{fmt::format("hook file {} has been replaced since it was checked", shown(file.path)),
                          "run the command again, once its build has ended"});
  }
}

const sslrun_hook* load_library(const HookFile& file) {
  void* entry = nullptr;
  try {
    prepare(file);
    entry = load_symbol(file.code(), "sslrun_hook_entry");
  } catch (const std::runtime_error& error) {
    throw Refusal(Problem{fmt::format("hook file {} cannot be loaded: {}", shown(file.path), error.what()),
                          "define or link what it lacks; linking with -Wl,-z,defs finds that when the hook is built"});
  }
  return reinterpret_cast<decltype(&sslrun_hook_entry)>(entry)();
}

const sslrun_hook* load_table(const HookFile& file) {
  const sslrun_hook* table = file.python ? load_python_hook(file) : load_library(file);
  check_against_manifest(table, file);
  return table;
}

}  // namespace

std::vector<const sslrun_hook*> load_tables(const Instances& instances, CallSite& call_site) {
  std::vector<const sslrun_hook*> tables;
  Problems problems;
  for (size_t i = 0; i < instances.size(); ++i) {
    call_site.count_call();
    call_site.move_to(static_cast<int32_t>(i), kLoading);
    collect(problems, [&] { tables.push_back(load_table(instances[i].file)); });
  }
  call_site.move_to(CallSite::kHost, 0);
  refuse_if_any(problems);
  return tables;
}

}  // namespace core

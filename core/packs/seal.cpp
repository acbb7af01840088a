#include "core/packs/seal.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

#include "core/base/problems.hpp"

namespace core::packs {

std::shared_ptr<const Descriptor> seal(const std::string& name, std::string_view bytes) {
  const auto refuse = [&](const char* why) {
    throw Refusal(Problem{fmt::format("{} cannot be sealed in memory: {}", name, why),
                          "allow memfd_create, and raise the limits on memory, file size and open files"});
  };
  const int number = memfd_create(name.c_str(), MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (number < 0) refuse(std::strerror(errno));
  const auto finish = [](FILE* stream) { std::fclose(stream); };
  const std::unique_ptr<FILE, decltype(finish)> file(fdopen(number, "w"));
  if (!file || std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size() || std::fflush(file.get()) != 0 ||
      fcntl(number, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL) != 0) {
    refuse(std::strerror(errno));
  }
  // Until the seal, another of the user's processes could have written to it through /proc.
  const std::string path = fmt::format("/proc/self/fd/{}", number);
  if (MappedFile(path).bytes() != bytes) refuse("it was changed meanwhile");
  return std::make_shared<const Descriptor>(path, O_RDONLY);
}

}  // namespace core::packs

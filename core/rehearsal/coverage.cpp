#include "core/rehearsal/coverage.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <csignal>
#include <fstream>
#include <regex>
#include <sstream>

#include "core/base/problems.hpp"
#include "core/base/program.hpp"
#include "core/base/shared_library.hpp"

namespace core {
namespace {

constexpr size_t kMostListingBytes = size_t{1} << 30;
constexpr uint8_t kTrap = 0xCC;

struct Breakpoint {
  uint8_t original;
  size_t line;
};

// A signal handler can reach nothing else.
struct Traps {
  std::map<uint8_t*, Breakpoint> breakpoints;
  std::string reached;
};

Traps& traps() {
  static auto& all = *new Traps;
  return all;
}

void on_trap(int number, siginfo_t* /*info*/, [[maybe_unused]] void* context) {
#ifdef __x86_64__
  greg_t& next = static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_RIP];
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a register holds an address as a number.
  if (const auto met = traps().breakpoints.find(reinterpret_cast<uint8_t*>(next - 1));
      met != traps().breakpoints.end()) {
    *met->first = met->second.original;
    traps().reached[met->second.line] = '1';
    --next;
    return;
  }
#endif
  std::signal(number, SIG_DFL);
  std::raise(number);
}

}  // namespace

LineCoverage::LineCoverage(fs::path library) : library_(std::move(library)) {
#ifndef __x86_64__
  throw Refusal(Problem{"--coverage works only on x86-64", "leave it out"});
#endif
  // By way of the parent, since a packed hook is a descriptor that objdump would not inherit.
  const std::string file = std::regex_replace(fs::absolute(library_).string(), std::regex("^/proc/self/"),
                                              fmt::format("/proc/{}/", getpid()));
  std::string listing;
  const auto take = [&](std::string_view bytes) {
    listing += bytes;
    if (listing.size() > kMostListingBytes)
      throw Refusal(Problem{"--coverage: the hook has too much code to list", "leave it out"});
  };
  if (run_program({"LC_ALL=C", "objdump", "--disassemble", "--line-numbers", "--no-show-raw-insn", file}, take) != 0)
    throw Refusal(Problem{"--coverage: objdump could not list the hook's lines", "install binutils, which has it"});
  read_listing(listing);
  if (!lines_.empty()) return;
  throw Refusal(Problem{"--coverage: the hook has no debugging information on a source file under the current folder",
                        "build it with -g -O0, or without --release, and run this where its source is"});
}

// A function starts with "0000000000001119 <name>:", a line with "/folder/file.c:12", and an instruction with " 1119:".
void LineCoverage::read_listing(const std::string& listing) {
  const std::regex place(R"((/.*):(\d+)( \(discriminator \d+\))?)");
  std::istringstream rows(listing);
  std::optional<Line> line;
  bool runs_on_loading = false;  // before any breakpoint can be set
  for (std::string row; std::getline(rows, row);) {
    if (std::smatch match; row.starts_with('/') && std::regex_match(row, match, place)) {
      line = {fs::path(match[1].str()).lexically_normal(), std::stoul(match[2])};
    } else if (row.ends_with(">:")) {
      runs_on_loading = row.find("_GLOBAL__sub_I") != std::string::npos ||
                        row.find("static_initialization") != std::string::npos ||
                        row.find("global_var_init") != std::string::npos;
    } else if (line && row.starts_with(' ')) {
      if (!runs_on_loading && is_own_code(*line)) lines_[*line].push_back(std::stoul(row, nullptr, 16));
      line.reset();
    }
  }
}

// A closing brace is not code, though the compiler puts the clean-up after an exception there.
bool LineCoverage::is_own_code(const Line& line) {
  const auto& [file, number] = line;
  const auto [source, is_new] = sources_.try_emplace(file);
  const bool is_sdk = file.string().find("/include/sslrun/") != std::string::npos;
  if (is_new && !is_sdk && !fs::relative(file).string().starts_with("..")) {
    std::ifstream stream(file);
    for (std::string text; std::getline(stream, text);)
      source->second.push_back(text.erase(0, text.find_first_not_of(" \t")));
  }
  if (number == 0 || number > source->second.size()) return false;
  const std::string& text = source->second[number - 1];
  return !text.starts_with("SSLRUN_HOOK") && !text.starts_with("sslrun::hook!") &&
         std::ranges::any_of(text, [](unsigned char letter) { return std::isalnum(letter) != 0; });
}

void LineCoverage::start() const {
  Dl_info loaded{};
  dladdr(load_symbol(library_, "sslrun_hook_entry"), &loaded);
  struct sigaction action{};
  action.sa_sigaction = on_trap;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGTRAP, &action, nullptr);

  const auto page = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
  auto* const base = static_cast<uint8_t*>(loaded.dli_fbase);
  for (const auto& [line, offsets] : lines_) {
    for (const uintptr_t offset : offsets) {
      if (mprotect(base + (offset / page * page), page, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        throw std::system_error(errno, std::generic_category(), "cannot set a breakpoint");
      traps().breakpoints[base + offset] = {std::exchange(base[offset], kTrap), traps().reached.size()};
    }
    traps().reached += '0';
  }
}

std::string LineCoverage::reached() const { return traps().reached.substr(0, lines_.size()); }

Names LineCoverage::unreached(const std::string& reached) const {
  Names found;
  size_t index = 0;
  for (const auto& [line, offsets] : lines_) {
    if (reached.at(index++) == '1') continue;
    found.push_back(fmt::format("{}:{}: {}", shown(line.first), line.second, sources_.at(line.first)[line.second - 1]));
  }
  return found;
}

}  // namespace core

#include "core/hooks/native/elf.hpp"

#include <elf.h>
#include <fmt/format.h>
#include <sslrun/hook.h>

#include <algorithm>
#include <cctype>
#include <cstring>
#include <ranges>

namespace core {
namespace {

#if defined(__x86_64__)
constexpr uint16_t kThisMachine = EM_X86_64;
#elif defined(__aarch64__)
constexpr uint16_t kThisMachine = EM_AARCH64;
#else
#error "add this architecture's ELF machine number"
#endif

// Of program headers, sections, notes and needed versions, each. They bound the work that a crafted file can cause.
constexpr size_t kMaxItems = 4096;
constexpr size_t kMaxSymbols = 1 << 18;
constexpr size_t kMaxNameBytes = 1024;

std::string machine_name(uint16_t machine) {
  switch (machine) {
    case EM_X86_64: return "x86-64";
    case EM_AARCH64: return "aarch64";
    case EM_386: return "32-bit x86";
    case EM_ARM: return "32-bit ARM";
    case EM_PPC64: return "ppc64";
    case EM_RISCV: return "RISC-V";
    default: return fmt::format("machine {}", machine);
  }
}

class Elf {
 public:
  Elf(std::string_view bytes, const std::string& subject) : bytes_(bytes), subject_(subject) {
    if (!bytes.starts_with(ELFMAG)) {
      refuse(fmt::format("it is {}, expected a shared library", bytes.empty() ? "empty" : "not an ELF file"),
             "build the hook, and name the .so that this makes");
    }
    header_ = read<Elf64_Ehdr>(bytes_, 0);
    const bool native = header_.e_ident[EI_CLASS] == ELFCLASS64 && header_.e_ident[EI_DATA] == ELFDATA2LSB;
    if (!native || header_.e_machine != kThisMachine) {
      refuse(fmt::format("it is built for another architecture, {}{}, expected {}", machine_name(header_.e_machine),
                         native ? "" : " with another word size or byte order", machine_name(kThisMachine)),
             "build it on a machine like this one");
    }
    if (header_.e_type != ET_DYN) refuse("it is not a shared library", "link it with -shared -fPIC");
    segments_ = table<Elf64_Phdr>(header_.e_phoff, header_.e_phnum, header_.e_phentsize);
    sections_ = table<Elf64_Shdr>(header_.e_shoff, header_.e_shnum, header_.e_shentsize);
    // The loader would map what is missing, and die of SIGBUS on touching it.
    for (const Elf64_Phdr& segment : segments_) slice(bytes_, segment.p_offset, segment.p_filesz);
  }

  std::string_view manifest() const {
    std::vector<std::string_view> found;
    size_t notes = 0;
    for (const Elf64_Phdr& segment : segments_) {
      if (segment.p_type != PT_NOTE) continue;
      const std::string_view area = slice(bytes_, segment.p_offset, segment.p_filesz);
      const auto padded = [unit = segment.p_align == 8 ? 8U : 4U](uint64_t at) {
        return (at + unit - 1) / unit * unit;
      };
      for (uint64_t at = 0; at + sizeof(Elf64_Nhdr) <= area.size(); limit(++notes, kMaxItems, "notes")) {
        const auto note = read<Elf64_Nhdr>(area, at);
        const std::string_view owner = slice(area, at + sizeof note, note.n_namesz);
        at = padded(at + sizeof note + note.n_namesz);
        if (note.n_type == SSLRUN_NOTE_TYPE && owner == std::string_view(SSLRUN_NOTE_OWNER, sizeof SSLRUN_NOTE_OWNER)) {
          found.push_back(slice(area, at, note.n_descsz));
        }
        at = padded(at + note.n_descsz);
      }
    }
    if (found.size() != 1) {
      refuse(fmt::format("it has {}, expected one",
                         found.empty() ? "no manifest" : counted(std::ssize(found), "manifest")),
             "declare the hook once with SSLRUN_HOOK; ssl-run new makes a project that does");
    }
    return found[0];
  }

  Linkage linkage() const {
    Linkage linkage;
    read_symbols(linkage);
    const std::vector<Elf64_Dyn> entries = dynamic_entries();
    const auto area_of = [&](int64_t tag) {
      const auto last = std::ranges::find(entries.rbegin(), entries.rend(), tag, &Elf64_Dyn::d_tag);
      return last == entries.rend() ? std::string_view() : mapped_at(last->d_un.d_ptr);
    };
    const std::string_view names = area_of(DT_STRTAB);
    for (const Elf64_Dyn& entry : entries) {
      const int64_t tag = entry.d_tag;
      if (tag == DT_NEEDED) linkage.libraries.push_back(name_at(names, entry.d_un.d_val));
      if (tag == DT_FILTER || tag == DT_AUXILIARY || tag == DT_AUDIT || tag == DT_DEPAUDIT)
        linkage.stand_ins.push_back(name_at(names, entry.d_un.d_val));
    }
    linkage.versions = versions(area_of(DT_VERNEED), names);
    return linkage;
  }

 private:
  [[noreturn]] void refuse(const std::string& text, std::string fix) const {
    throw Refusal(Problem{fmt::format("{}: {}", subject_, text), std::move(fix)});
  }

  void limit(size_t count, size_t most, std::string_view what) const {
    if (count > most) refuse(fmt::format("it is past the limit of {} {}", most, what), "build it again");
  }

  std::string_view slice(std::string_view area, uint64_t offset, uint64_t size) const {
    if (offset > area.size() || size > area.size() - offset) {
      refuse(fmt::format("it is cut off or damaged: its headers point past the end of its {} bytes", bytes_.size()),
             "copy or build it again");
    }
    return area.substr(offset, size);
  }

  template <class T>
  T read(std::string_view area, uint64_t offset) const {
    T value;
    slice(area, offset, sizeof(T)).copy(reinterpret_cast<char*>(&value), sizeof(T));
    return value;
  }

  template <class T>
  std::vector<T> table(uint64_t offset, size_t count, size_t item_size) const {
    limit(count, kMaxItems, "headers");
    const std::string_view area = slice(bytes_, offset, count * item_size);
    std::vector<T> items;
    items.reserve(count);
    for (size_t i = 0; i < count; ++i) items.push_back(read<T>(area, i * item_size));
    return items;
  }

  std::string name_at(std::string_view names, uint64_t offset) const {
    slice(names, offset, 1);
    const std::string_view rest = names.substr(offset, kMaxNameBytes);
    return std::string(rest.substr(0, rest.find('\0')));
  }

  void read_symbols(Linkage& linkage) const {
    const auto section = std::ranges::find(sections_, uint32_t{SHT_DYNSYM}, &Elf64_Shdr::sh_type);
    if (section == sections_.end() || section->sh_link >= sections_.size()) return;
    const std::string_view area = slice(bytes_, section->sh_offset, section->sh_size);
    const std::string_view names =
        slice(bytes_, sections_[section->sh_link].sh_offset, sections_[section->sh_link].sh_size);
    limit(area.size() / sizeof(Elf64_Sym), kMaxSymbols, "symbols");
    for (size_t at = 0; at + sizeof(Elf64_Sym) <= area.size(); at += sizeof(Elf64_Sym)) {
      const auto symbol = read<Elf64_Sym>(area, at);
      if (symbol.st_shndx == SHN_ABS || ELF64_ST_BIND(symbol.st_info) == STB_LOCAL) continue;
      (symbol.st_shndx == SHN_UNDEF ? linkage.imported : linkage.exported).push_back(name_at(names, symbol.st_name));
    }
  }

  // What the loader would find from that address to the end of its segment. A later segment covers an earlier one.
  std::string_view mapped_at(uint64_t address) const {
    for (const Elf64_Phdr& segment : std::views::reverse(segments_)) {
      if (segment.p_type == PT_LOAD && address >= segment.p_vaddr && address - segment.p_vaddr < segment.p_filesz)
        return slice(bytes_, segment.p_offset, segment.p_filesz).substr(address - segment.p_vaddr);
    }
    refuse("it is damaged: its dynamic section points outside its segments", "copy or build it again");
  }

  // The loader takes the last such segment, by its address, and reads on to the closing entry whatever its size.
  std::vector<Elf64_Dyn> dynamic_entries() const {
    std::vector<Elf64_Dyn> entries;
    const auto last =
        std::ranges::find(segments_.rbegin(), segments_.rend(), uint32_t{PT_DYNAMIC}, &Elf64_Phdr::p_type);
    if (last == segments_.rend()) return entries;
    const std::string_view area = mapped_at(last->p_vaddr);
    while (entries.empty() || entries.back().d_tag != DT_NULL) {
      entries.push_back(read<Elf64_Dyn>(area, entries.size() * sizeof(Elf64_Dyn)));
      limit(entries.size(), kMaxItems, "dynamic entries");
    }
    return entries;
  }

  Names versions(std::string_view area, std::string_view names) const {
    Names all;
    size_t libraries = 0;
    for (uint64_t at = 0; !area.empty(); limit(++libraries, kMaxItems, "libraries")) {
      const auto library = read<Elf64_Verneed>(area, at);
      for (uint64_t i = 0, version_at = at + library.vn_aux; i < library.vn_cnt; ++i) {
        const auto version = read<Elf64_Vernaux>(area, version_at);
        all.push_back(name_at(names, version.vna_name));
        limit(all.size(), kMaxItems, "versions");
        version_at += version.vna_next;
      }
      if (library.vn_next == 0) break;
      at += library.vn_next;
    }
    return all;
  }

  std::string_view bytes_;
  const std::string& subject_;
  Elf64_Ehdr header_{};
  std::vector<Elf64_Phdr> segments_;
  std::vector<Elf64_Shdr> sections_;
};

}  // namespace

std::string_view find_manifest(std::string_view bytes, const std::string& subject) {
  return Elf(bytes, subject).manifest();
}

std::string Linkage::newest(std::string_view prefix) const {
  std::string best;
  for (const std::string& version : versions) {
    const std::string number = version.starts_with(prefix) ? version.substr(prefix.size()) : "";
    if (std::isdigit(static_cast<unsigned char>(number[0])) != 0 && strverscmp(number.c_str(), best.c_str()) > 0)
      best = number;
  }
  return best;
}

Linkage read_linkage(std::string_view bytes, const std::string& subject) { return Elf(bytes, subject).linkage(); }

}  // namespace core

#include "binary/host.h"

#include <link.h>
#include <linux/fs.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/error.h"
#include "binary/elf_file.h"
#include "binary/text_file.h"

namespace ptscript::binary {

bool is_recorded_host(const Options& options) {
  utsname names{};
  return uname(&names) == 0 && options.hostname == names.nodename;
}

bool runs_recorded_release(const Options& options) {
  utsname names{};
  return is_recorded_host(options) && uname(&names) == 0 && options.kernel_release == names.release;
}

BuildId running_kernel_id() {
  BuildId id;
  try {
    const std::string notes = read_to_end("/sys/kernel/notes");
    for_each_note({bytes_of(notes), "a note", std::endian::native}, 4, [&](const Note& note) {
      if (id.empty()) id = build_id_in(note);
    });
  } catch (const Error&) {
    return {};
  }
  return id;
}

std::vector<uint8_t> running_vdso() {
  const auto* header = reinterpret_cast<const ElfW(Ehdr)*>(getauxval(AT_SYSINFO_EHDR));
  if (header == nullptr) return {};
  // The whole file is mapped, and its section headers come last.
  const auto* start = reinterpret_cast<const uint8_t*>(header);
  return {start, start + header->e_shoff + size_t{header->e_shnum} * header->e_shentsize};
}

bool has_recorded_inode(const File& file, const Mapping& mapping) {
  // The device is no evidence: stat and perf disagree on it for btrfs and overlayfs.
  struct stat status{};
  if (fstat(file.descriptor(), &status) != 0 || status.st_ino != mapping.inode) return false;
  // Where perf makes up a mapping it gives 0 as the generation, or in `perf inject --jit` 1.
  if (mapping.inode_generation <= 1) return true;
  // File systems write 32 bits here, though the request is declared with a long.
  std::array<uint32_t, 2> generation{};
  return ioctl(file.descriptor(), FS_IOC_GETVERSION, generation.data()) != 0 ||
         generation[0] == mapping.inode_generation;
}

}  // namespace ptscript::binary

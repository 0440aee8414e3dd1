#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_reader.h"
#include "binary/build_id.h"
#include "binary/probe.h"
#include "binary/source.h"
#include "binary/symbol.h"

namespace ptscript::binary {

class LandingPads;
class SymbolTable;

enum class ImageKind : uint8_t {
  file,       // a program or a library
  vdso,       // the library that the kernel maps into each process
  kernel,     // without its modules
  module,     // of the kernel
  anonymous,  // memory with no file behind it, and what a JIT compiler put there
  range,      // kernel code announced by a ksymbol record
};

// All of them printable.
struct ImageNames {
  std::string name;        // perf's dso column: "/usr/lib/libc.so.6", "[kernel.kallsyms]"
  std::string short_name;  // "libc.so.6", "[ext4]"
  std::string path;        // as recorded: "/lib/modules/6.1.0/kernel/fs/ext4/ext4.ko"
};

struct Architecture {
  uint16_t machine = 0;  // ELF's EM_ number; 0 if unknown
  uint8_t bits = 0;      // the ELF class, 32 or 64; 0 if unknown
};

// Where an image's bytes and names came from. Paths are this machine's, and raw.
struct Provenance {
  BuildId wanted;            // by the recording
  BuildId found;             // in `file`
  std::string file;          // that holds the code; empty if there is none
  std::string problem;       // why there is none, and the remedy
  std::string debug_file;    // empty if there is none
  std::string symbols_from;  // ".symtab of /usr/lib/debug/...", or empty
  // Copies that let the image load on another machine, given their folder as --symfs.
  struct Copy {
    // If empty, `bytes` is the content. Read it to its end: /proc/kallsyms claims to be empty.
    std::string from;
    std::string to;             // within the folder; relative, and has no ".."
    std::string second_choice;  // for when another build of the file has taken `to`; may be empty
    Bytes bytes;
  };
  std::vector<Copy> copies;
};

// Call frame information, as it lies in the file.
struct FrameSection {
  Bytes bytes;           // uncompressed; empty if there is no such section
  uint64_t address = 0;  // ELF virtual address of the first byte
};
struct FrameSections {
  FrameSection eh_frame;
  FrameSection eh_frame_hdr;
};

// The bytes and names of one mapped thing, addressed by offset: see Placement in library.h.
//
// Any thread may call any method, and none throws for a missing or damaged file: it costs a note on
// stderr and what the file would have held. Each part loads on first use: reading code loads no
// symbols, and naming loads no DWARF. What an image returns by reference lives as long as it does.
class Image {
 public:
  Image(const Image&) = delete;
  Image& operator=(const Image&) = delete;
  virtual ~Image() = default;

  ImageKind kind() const { return kind_; }
  // A module takes the name of the kernel whose kcore holds it, so this may look for files.
  virtual const std::string& name() const { return names_.name; }
  const std::string& short_name() const { return names_.short_name; }
  const std::string& path() const { return names_.path; }
  // What --show-kernel-path prints: for the kernel and its modules, the file in use.
  virtual std::string long_name() const { return path(); }
  virtual std::string soname() const { return {}; }
  // Whether offsets are those of an object file. perf prints dsoff only then.
  virtual bool is_object_file() const { return false; }
  // What dsoff prints. It differs from `offset` in the kernel, whose offsets are addresses.
  virtual uint64_t file_offset(uint64_t offset) const { return offset; }
  // Whether it is a program, as opposed to a library.
  virtual bool is_executable() const { return false; }
  virtual Architecture architecture() const { return {}; }
  // That of the file in use, or else the recording's.
  virtual BuildId build_id() const { return {}; }
  // Loads the symbols, to tell where they came from. Writes no note for a missing file.
  virtual Provenance provenance() const = 0;

  // Whether any code can be read. Writes no note.
  virtual bool has_code() const = 0;
  // Returns the number of bytes read, which falls short where the code ends. The first read of a
  // missing binary writes the note that says how to supply it.
  virtual size_t read(uint64_t offset, std::span<uint8_t> into) const = 0;

  // The symbol that perf prints for `offset`, or null.
  const Symbol* symbol_at(uint64_t offset) const;
  // Every symbol, aliases too, in order of start.
  std::span<const Symbol> symbols() const;
  // All that start where `symbol` does, itself among them.
  std::span<const Symbol> aliases(const Symbol& symbol) const;
  // Those whose raw or printed name is `name`, in order of start. Looks at every symbol.
  std::vector<const Symbol*> find_symbols(std::string_view name) const;

  // Between offsets and the virtual addresses that the ELF file uses.
  virtual std::optional<uint64_t> address_of(uint64_t offset) const { return offset; }
  virtual std::optional<uint64_t> offset_of(uint64_t address) const { return address; }

  // These search afresh at each call, in logarithmic time: keep the answer.
  virtual std::optional<SourceLine> line_at(uint64_t /*offset*/) const { return {}; }
  // Innermost first, so that the last is the function that was called. Empty without DWARF.
  virtual std::vector<SourceFrame> source_at(uint64_t /*offset*/) const { return {}; }
  // Visits the whole line table. `visit` may call this image.
  virtual void for_each_line(const std::function<void(const LineRange&)>& /*visit*/) const {}
  // The compilers that built it, with their options where DWARF has them: sorted, each once.
  virtual std::vector<std::string> producers() const { return {}; }

  // In order of offset.
  virtual std::span<const Probe> probes() const { return {}; }
  virtual FrameSections frame_sections() const { return {}; }
  // May look for a debug file.
  virtual FrameSection debug_frame() const { return {}; }
  // Null if it is no ELF file.
  virtual const LandingPads* landing_pads() const { return nullptr; }
  // Whether a process that runs this file begins at `offset`.
  virtual bool is_entry_point(uint64_t /*offset*/) const { return false; }
  // The raw name of what the loader puts in the GOT entry at this ELF virtual address. Empty if unknown.
  virtual std::string_view import_at(uint64_t /*address*/) const { return {}; }

 protected:
  Image(ImageKind kind, const ImageNames& raw_names);

 private:
  virtual const SymbolTable& symbol_table() const = 0;

  ImageKind kind_;
  ImageNames names_;
};

}  // namespace ptscript::binary

#include "print/places.h"

#include <fmt/compile.h>

#include "print/records/spelling.h"

namespace ptscript::print {

constexpr std::string_view kUnknown = "[unknown]";

Place Place::at(const machine::ThreadView& thread, uint64_t address) {
  const machine::Region* region = thread.find(address);
  if (region == nullptr) return {};
  return {region->image, address - region->bias, region->image->symbol_at(address - region->bias)};
}

void append_symbol(std::string& out, const Place& place, bool with_offset) {
  out += place.symbol != nullptr ? place.symbol->name() : kUnknown;
  if (place.symbol != nullptr && with_offset) {
    fmt::format_to(std::back_inserter(out), FMT_COMPILE("+0x{:x}"), place.offset - place.symbol->start);
  }
}

void append_dso_name(std::string& out, const Place& place, const Layout& layout, bool with_offset) {
  const size_t start = out.size();
  if (place.image == nullptr) {
    out += kUnknown;
  } else if (layout.style.kernel_path || (with_offset && place.image->name().starts_with('['))) {
    out += place.image->long_name();
  } else {
    out += place.image->name();
  }
  // perf's padded name is cut off at that width, and the last byte of the width is its NUL.
  if (const size_t width = layout.style.dso_width; width != 0) {
    out.resize(start + width, ' ');
    out.back() = ' ';
  }
}

void append_dso(std::string& out, const Place& place, const Layout& layout) {
  const bool with_offset =
      layout.fields.has(Field::kDsOff) && place.image != nullptr && place.image->is_object_file();
  out += " (";
  append_dso_name(out, place, layout, with_offset);
  if (with_offset) append(out, "+0x{:x}", place.image->file_offset(place.offset));
  out += ')';
}

void append_names(std::string& out, const Place& place, const Layout& layout) {
  if (layout.fields.has(Field::kSym)) {
    out += ' ';
    append_symbol(out, place, layout.fields.has(Field::kSymOff));
  }
  if (layout.fields.has(Field::kDso)) append_dso(out, place, layout);
}

void append_file_and_line(std::string& out, const binary::SourceLine& line, const Style& style) {
  append(out, "{}:{}", style.full_source_path ? line.file : line.file.substr(line.file.rfind('/') + 1),
         line.line);
}

void append_source_line(std::string& out, const Place& place, const Style& style, std::string_view before) {
  if (place.image == nullptr) return;
  out += before;
  if (const std::optional<binary::SourceLine> line = place.image->line_at(place.offset);
      line && !line->file.empty() && place.has_source(style)) {
    append_file_and_line(out, *line, style);
  } else {
    append(out, "{}[{:x}]", place.image->short_name(),
           place.image->address_of(place.offset).value_or(place.offset));
  }
}

void append_instruction(std::string& out, const code::Instruction* instruction, uint64_t ip,
                        const Layout& layout) {
  if (layout.fields.has(Field::kInsnLen))
    append(out, " ilen: {}", instruction != nullptr ? instruction->size : 0);
  if (instruction == nullptr) return;
  const bool bytes = layout.fields.has(Field::kInsn);
  if (bytes && !layout.style.disassemble_bytes) {
    out += " insn:";
    append_spaced_bytes(out, instruction->bytes());
  }
  if (layout.fields.has(Field::kDisasm) || (bytes && layout.style.disassemble_bytes)) {
    out += "\t\t";
    out += code::disassemble(instruction->bytes(), instruction->mode, ip);
  }
}

}  // namespace ptscript::print

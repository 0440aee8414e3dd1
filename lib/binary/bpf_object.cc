// The section .BTF.ext has three tables: functions, source lines and CO-RE relocations. Each is grouped by
// the section of the code, and each record starts with the offset of an instruction there. libbpf reads them
// only to load a program, and shows them to nobody.
#include "binary/bpf_object.h"

#include <linux/bpf.h>

#include <map>

#include "binary/elf_file.h"

namespace ptscript::binary {
namespace {

// The name of a section, as an offset in the strings, and an offset in that section.
using Place = std::pair<uint32_t, uint32_t>;

// `header` is at the table's offset and size, unless it is too old to have them.
template <class Visit>
void for_each_record(ByteReader& header, ByteReader tables, Visit visit) {
  if (header.at_end()) return;
  tables.skip(header.u32());
  ByteReader table = tables.part(header.u32());
  if (table.at_end()) return;
  const uint32_t record_size = table.u32();
  while (!table.at_end()) {
    const uint32_t section = table.u32();
    for (uint32_t count = table.u32(); count > 0; count--) {
      ByteReader record = table.part(record_size);
      visit(Place(section, record.u32()), record);
    }
  }
}

// What holds from the last entry at or before `place` on.
template <class T>
const T& entry_at(const std::map<Place, T>& entries, Place place) {
  const auto after = entries.upper_bound(place);
  if (after == entries.begin() || std::prev(after)->first.first != place.first)
    fail("an instruction has no function or no source line");
  return std::prev(after)->second;
}

// Where an access is no plain load or store, as in BPF_CORE_READ, the relocated instruction puts the offset
// in a register. Clang gives it no source line, so it seems to be of the line before. This follows the value
// to the first instruction that has a line of its own or does more than arithmetic, and returns that one's
// place.
Place place_of_use(Place start, Bytes section, std::endian order,
                   const std::map<Place, BpfObject::Line>& lines) {
  constexpr unsigned kSize = 8, kFarthest = 64 * kSize;
  if (lines.contains(start)) return start;
  ByteReader code(section, "a BPF program", order);
  code.skip(start.second);
  std::optional<unsigned> holder;
  for (Place at = start; code.remaining() >= kSize && at.second - start.second < kFarthest;
       at.second += kSize) {
    const Bytes instruction = code.bytes(kSize);
    const unsigned kind = BPF_CLASS(instruction[0]), operation = BPF_OP(instruction[0]);
    unsigned target = instruction[1] & 15, source = instruction[1] >> 4;
    if (order == std::endian::big) std::swap(target, source);
    const bool computes = kind == BPF_ALU || kind == BPF_ALU64;
    if (!holder) {
      if (!computes) break;
      holder = target;
    } else if (kind == BPF_JMP && operation == BPF_CALL) {
      if (*holder <= BPF_REG_5) return *holder != BPF_REG_0 ? at : start;
    } else if (kind == BPF_JMP && (operation == BPF_EXIT || operation == BPF_JA)) {
      return operation == BPF_EXIT && holder == BPF_REG_0 ? at : start;
    } else if (instruction[0] != 0) {  // or it is the second half of a wide one
      const bool has_source =
          kind == BPF_LDX || kind == BPF_STX || (kind > BPF_STX && BPF_SRC(instruction[0]) == BPF_X);
      const bool overwrites = kind == BPF_LD || kind == BPF_LDX || (computes && operation == BPF_MOV);
      const bool uses = (has_source && source == holder) || (!overwrites && target == holder);
      if (uses && (!computes || lines.contains(at))) return at;
      if (!uses && target == holder) break;
      if (uses) holder = target;
    }
  }
  return start;
}

}  // namespace

BpfObject::BpfObject(const std::string& path) {
  const std::unique_ptr<const ElfFile> file = ElfFile::open(File(path));
  if (!file->is_elf() || file->header().e_machine != EM_BPF) fail("{} is not a BPF object", path);
  const Section* types = file->section(".BTF");
  const Section* extension = file->section(".BTF.ext");
  if (types == nullptr || extension == nullptr) fail("{} has no BTF; compile it with -g", path);
  types_.emplace(file->read(*types), path);
  try {
    const std::vector<uint8_t> bytes = file->read(*extension);
    read_extension({bytes, ".BTF.ext", file->byte_order()}, *file);
  } catch (const Error& error) {
    fail("{} is damaged: {}", path, error.what());
  }
}

void BpfObject::read_extension(ByteReader reader, const ElfFile& file) {
  reader.skip(4);  // magic, version and flags
  ByteReader header = reader.part(reader.u32() - uint64_t{8});
  std::map<Place, size_t> starts;
  for_each_record(header, reader, [&](Place place, ByteReader& record) {
    starts[place] = functions_.size();
    functions_.push_back({types_->name_of(record.u32())});
  });
  std::map<Place, Line> lines;
  for_each_record(header, reader, [&](Place place, ByteReader& record) {
    Line line{types_->string_at(record.u32()), types_->string_at(record.u32())};
    const uint32_t position = record.u32();
    line.number = BPF_LINE_INFO_LINE_NUM(position);
    line.column = BPF_LINE_INFO_LINE_COL(position);
    functions_[entry_at(starts, place)].lines.push_back(lines[place] = line);
  });
  std::map<uint32_t, std::vector<uint8_t>> code;
  for_each_record(header, reader, [&](Place place, ByteReader& record) {
    const uint32_t type = record.u32();
    const std::string_view indexes = types_->string_at(record.u32());
    if (record.u32() > BPF_CORE_FIELD_RSHIFT_U64) return;  // it asks about a type or an enumerator
    const Section* section = file.section(types_->string_at(place.first));
    if (section == nullptr) fail("a relocation has no section");
    if (!code.contains(place.first)) code[place.first] = file.read(*section);
    const Place use = place_of_use(place, code[place.first], reader.order(), lines);
    functions_[entry_at(starts, place)].accesses.push_back(
        {entry_at(lines, use), indexes, {*types_, type, indexes}});
  });
}

}  // namespace ptscript::binary

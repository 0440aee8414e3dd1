// A branch stack holds only the branches that were taken. What ran between two of them is the straight code
// from the older one's target to the newer one's source, and after the newest, the code up to the sample.
#include "print/listing.h"

#include <fmt/compile.h>

#include "code/graph.h"
#include "print/branch_counters.h"
#include "print/places.h"
#include "print/records/spelling.h"
#include "samples/last_branches.h"

namespace ptscript::print {
namespace {

using Entry = recording::BranchStack::Entry;

// A longer stretch without a branch is taken for a gap in the stack.
constexpr uint64_t kMaxBlockSize = (16 << 10) - code::kMaxInstructionSize;
// How far to go on from a newest branch that leads past the sample.
constexpr uint64_t kSearchSize = 128;
constexpr size_t kBranchWidth = 30;

void append_source_text(std::string& out, const binary::SourceText* text, const binary::SourceText*& last) {
  if (text == nullptr || text == last) return;
  append(out, "|{:<8} {}\n", text->line, text->text);
  last = text;
}

class Listing {
 public:
  Listing(std::string& out, const samples::Sample& sample, const Layout& layout)
      : out_(out),
        sample_(sample),
        layout_(layout),
        thread_(sample.context->thread),
        source_(sample.past != nullptr ? sample.past->earlier_source : nullptr) {}

  // Returns the last source line that has been printed.
  const binary::SourceText* write() {
    std::vector<Entry> entries = samples::last_branches_of(sample_);
    if (entries.empty()) return source_;
    if (layout_.style.max_blocks != 0) entries.resize(std::min(entries.size(), layout_.style.max_blocks + 1));
    out_ += '\n';
    if (load(entries.back().from, entries.back().from)) {
      label(start_);
      branch(entries.back(), 0);
    }
    for (size_t newer = entries.size() - 1; newer-- > 0;) {
      const uint64_t start = entries[newer + 1].to;
      // A stack of user branches has the returns from the kernel too.
      if (newer > 0 && crosses_rings(start, entries[newer].from)) newer--;
      if (load(start, entries[newer].from)) block(entries[newer]);
    }
    if (entries.front().from != sample_.ip && !entries.front().abort) last_block(entries.front().to);
    return source_;
  }

 private:
  bool crosses_rings(uint64_t start, uint64_t end) const {
    const uint64_t kernel = layout_.session.machine().kernel_start();
    return start != 0 && end != 0 && (start >= kernel) != (end >= kernel);
  }

  // Reads the code from `start` to the end of the instruction at `last`.
  bool load(uint64_t start, uint64_t last) {
    if (start == 0 || last == 0 || crosses_rings(start, last) || last - start > kMaxBlockSize) return false;
    const machine::Region* region = thread_.find(start);
    if (region == nullptr) return false;
    start_ = start;
    mode_ = code::native_mode(*region->image);
    code_.resize(last - start + code::kMaxInstructionSize);
    code_.resize(thread_.read(start, code_));
    return !code_.empty();
  }

  void block(const Entry& end) {
    uint64_t ip = start_;
    unsigned count = 1;
    for (; ip != end.from && ip - start_ < code_.size(); count++) {
      label(ip);
      const code::Operation operation = plain(ip);
      if (operation.size == 0) break;
      source(ip);
      ip += operation.size;
    }
    if (ip != end.from) {
      out_ += "\tmismatch of LBR data and executable\n";
    } else if (ip - start_ < code_.size()) {
      label(ip);
      branch(end, count);
    }
  }

  void last_block(uint64_t start) {
    const uint64_t last = sample_.ip < start ? start + kSearchSize : sample_.ip;
    label(start);
    if (!load(start, last)) {
      if (!load(sample_.ip, sample_.ip)) return;
      plain(sample_.ip);
      return source(sample_.ip);
    }
    const uint64_t kinds = sample_.source->attr.branch_sample_type;
    const bool has_every_branch = kinds == 0 || (kinds & recording::branch_sample_type::kAny) != 0;
    for (uint64_t ip = start; ip - start <= last - start;) {
      const code::Operation operation = plain(ip);
      if (operation.size == 0) return;
      if (has_every_branch && ip != sample_.ip && operation.exit != code::Exit::kNone &&
          operation.exit != code::Exit::kConditional) {
        out_ += "\t... not reaching sample ...\n";
        return;
      }
      source(ip);
      ip += operation.size;
    }
  }

  // Names the function, where it is another than before.
  void label(uint64_t ip) {
    if (region_ != nullptr && ip >= region_->start && ip < region_->end && symbol_->holds(ip - region_->bias))
      return;
    const Place place = Place::at(thread_, ip);
    if (place.symbol == nullptr ||
        (region_ != nullptr && region_->image == place.image && symbol_->holds(place.offset)))
      return;
    region_ = thread_.find(ip);
    symbol_ = place.symbol;
    append(out_, "\t{}", symbol_->name());
    if (place.offset != symbol_->start) append(out_, "+{}", place.offset - symbol_->start);
    out_ += ':';
    if (layout_.fields.has(Field::kSrcLine)) append_source_line(out_, place, layout_.style, "\t");
    out_ += '\n';
  }

  // Its size is 0 if there is none.
  code::Operation instruction(uint64_t ip, size_t width) {
    std::array<char, 18> address{};
    out_.append(address.data(), fmt::format_to(address.data(), FMT_COMPILE("\t{:016x}\t"), ip));
    const size_t column = out_.size();
    const Bytes bytes = Bytes(code_).subspan(std::min<uint64_t>(ip - start_, code_.size()));
    const code::Operation operation = code::decode(bytes, mode_).value_or(code::Operation{});
    if (operation.size == 0) {
      out_ += "<bad>";
    } else if (layout_.fields.has(Field::kBrStackDisasm) || layout_.style.disassemble_bytes) {
      out_ += code::disassemble(bytes, mode_, ip);
    } else {
      out_ += "insn:";
      append_spaced_bytes(out_, bytes.first(operation.size));
      out_ += ' ';
    }
    out_.resize(std::max(out_.size(), column + width), ' ');
    if (layout_.fields.has(Field::kBrStackInsnLen)) append(out_, "\tilen: {}", operation.size);
    return operation;
  }

  code::Operation plain(uint64_t ip) {
    const code::Operation operation = instruction(ip, 0);
    out_ += '\n';
    return operation;
  }

  // `count` instructions have run since the branch before, if that is known.
  void branch(const Entry& entry, unsigned count) {
    instruction(entry.from, kBranchWidth);
    out_ += '\t';
    if (layout_.fields.has(Field::kSrcLine)) {
      append_source_line(out_, Place::at(thread_, entry.from), layout_.style, " srcline: ");
      out_ += '\t';
    }
    out_ += layout_.fields.has(Field::kBrCntr) ? "\t#" : "#";
    if (layout_.fields.has(Field::kBrCntr)) append_branch_counters(out_, entry.counters, layout_);
    if (entry.predicted) out_ += " PRED";
    if (entry.mispredicted) out_ += " MISPRED";
    if (entry.in_transaction) out_ += " INTX";
    if (entry.abort) out_ += " ABORT";
    if (entry.cycles != 0) {
      append(out_, " {} cycles [{}]", entry.cycles, cycles_ += entry.cycles);
      if (count != 0)
        append(out_, " {:.2f} IPC", static_cast<float>(count) / static_cast<float>(entry.cycles));
    }
    out_ += '\n';
    source(entry.from);
  }

  void source(uint64_t ip) {
    const machine::Region* region = layout_.fields.has(Field::kSrcCode) ? thread_.find(ip) : nullptr;
    if (region == nullptr) return;
    append_source_text(
        out_, Place{region->image, ip - region->bias}.source_text(layout_.session.library(), layout_.style),
        source_);
  }

  std::string& out_;
  const samples::Sample& sample_;
  const Layout& layout_;
  const machine::ThreadView& thread_;
  const binary::SourceText* source_;
  const machine::Region* region_ = nullptr;  // of the last label
  const binary::Symbol* symbol_ = nullptr;
  uint64_t cycles_ = 0;

  uint64_t start_ = 0;
  code::Mode mode_ = code::Mode::k64;
  std::vector<uint8_t> code_;
};

}  // namespace

void write_listing(const Line& line) { Listing(line.out, line.sample, line.layout).write(); }

void write_source_code(const Line& line) {
  const samples::Past& past = *line.sample.past;
  const binary::SourceText* last = past.earlier_source;
  if (std::string listed; line.layout.fields.has_any(kListingFields))
    last = Listing(listed, line.sample, line.layout).write();
  append_source_text(line.out, past.source, last);
}

}  // namespace ptscript::print

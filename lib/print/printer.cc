#include "print/printer.h"

#include "print/places.h"

namespace ptscript::print {
namespace {

// perf leaves the field blank for the samples that it makes.
uint16_t misc_of(const samples::Sample& sample, const Layout& layout) {
  return layout.fields.has(Field::kMisc) && sample.record != nullptr ? sample.record->misc : 0;
}

}  // namespace

Printer::Printer(const std::vector<Layout>& layouts) : layouts_(layouts) {
  for (const Layout& layout : layouts) shapes_.push_back(Shapes::of(layout));
}

Shape Printer::begin_runs(const samples::Source* usual, const trace::Trace& trace) {
  usual_ = usual;
  if (usual == nullptr) return kUnknown;
  select_source(*usual);
  stream_prefixes_.begin(*layout_, trace);
  return shape_;
}

void Printer::select_prefix(const samples::Sample& sample) {
  select_source(*sample.source);
  context_ = sample.context;
  Prefix& prefix =
      prefixes_[(context_->cpu * 4U + context_->thread.tid * 37U + source_->index) % prefixes_.size()];
  prefix.fit(*layout_, *context_, misc_of(sample, *layout_), sample.time, shown_time_of(sample),
             sample.period);
  prefix_ = &prefix;
}

void Printer::write_any_line(const samples::Sample& sample, const Prefix& prefix) {
  write_line(shape_, sample, prefix, shown_time_of(sample));
}

void Printer::spell_flags(code::Flags flags) {
  FlagsText& text = flags_[(flags ^ flags >> 7) % flags_.size()];
  text.flags = flags;
  flags_column(flags, layout_->style.dialect).copy(text.text.data(), text.text.size());
}

void Printer::spell_file(FileText& file, const binary::Image* image) const {
  file = {layout_, image, 0, "("};
  append_dso_name(file.text, {image}, *layout_, false);
  file.text += ")\t";
  file.size = file.text.size();
  file.text.resize(file.size + kLeastCopy);
}

const Printer::Text* Printer::make_text(const code::Site& site, uint8_t parts,
                                        const code::Instruction* instruction, uint64_t ip) {
  const auto* old =
      layout_->keeps_text ? static_cast<const Text*>(site.text.load(std::memory_order_acquire)) : nullptr;
  // If it has the part already, that was made for another address, and is left for that one.
  const bool keep = layout_->keeps_text && (old == nullptr || (old->parts & parts) != parts);
  Text text = keep && old != nullptr ? *old : Text{};
  text.parts |= parts;

  scratch_.clear();
  if ((text.parts & kNames) != 0) append_names(scratch_, Place::of(site), *layout_);
  text.names = scratch_.size();
  if ((text.parts & kLine) != 0) append_source_line(scratch_, {site.image, site.offset}, layout_->style);
  text.line = scratch_.size() - text.names;
  if ((text.parts & kFunction) != 0 && site.symbol() != nullptr) scratch_ += site.symbol()->name();
  const size_t before_instruction = scratch_.size();
  text.function = before_instruction - text.names - text.line;
  if ((parts & kInstruction) != 0) {
    append_instruction(scratch_, instruction, ip, *layout_);
    const bool disassembled = layout_->fields.has(Field::kDisasm) || layout_->style.disassemble_bytes;
    text.absolute =
        disassembled && instruction != nullptr && code::is_relative(instruction->bytes(), instruction->mode);
    text.instruction = scratch_.size() - before_instruction;
    if (text.absolute) scratch_.append(reinterpret_cast<const char*>(&ip), sizeof ip);
  } else if ((text.parts & kInstruction) != 0) {
    scratch_.append(old->instruction_data(), old->instruction + (old->absolute ? sizeof ip : 0));
  }

  const size_t count = 2 + std::max(scratch_.size() + kStride,
                                    kLeastCopy + (text.function != 0 ? text.names + text.line : 0)) /
                               sizeof(Text);
  Text* made = nullptr;
  if (keep) {
    made = static_cast<Text*>(kept_texts_.allocate(count * sizeof(Text), alignof(Text)));
  } else {
    std::vector<Text>& passing = passing_texts_[passing_count_++ % passing_texts_.size()];
    if (passing.size() < count) passing.resize(count);
    made = passing.data();
  }
  *made = text;
  scratch_.copy(reinterpret_cast<char*>(made + 1), scratch_.size());
  if (keep) site.text.store(made, std::memory_order_release);
  return made;
}

const Printer::Text* Printer::recorded_text(const code::Site& site, uint8_t parts) {
  const Text*& text = recorded_texts_.at(site.image, site.offset, *layout_);
  if (text != nullptr && (text->parts & parts) == parts) return text;
  const Text* passing = make_text(site, parts, nullptr, 0);
  const size_t size = sizeof(Text) + passing->names + passing->line + passing->function;
  void* const kept = kept_texts_.allocate(size + kLeastCopy, alignof(Text));
  return text = static_cast<const Text*>(std::memcpy(kept, passing, size));
}

char* Printer::write_slot(char* at, Slot slot, const samples::Sample& sample, size_t room) {
  scratch_.clear();
  const Line line{scratch_, sample, *layout_};
  for (const Writer writer : layout_->in(slot)) writer(line);
  out_->commit(at);
  out_->append(scratch_);
  if (slot == Slot::kLead && layout_->shows_callchain) callchains_.append(*out_, sample, *layout_);
  return out_->claim(room + kFixedRoom);
}

}  // namespace ptscript::print

#include "print/shape.h"

namespace ptscript::print {

Shape Shapes::of(const Layout& layout) {
  const Fields fields = layout.fields;
  const auto has = [&](Slot slot) { return !layout.in(slot).empty(); };
  const auto bit = [](bool on, Shape value) { return on ? value : 0; };
  const bool ip = fields.has(Field::kIp) && !layout.shows_callchain;
  const bool indents = layout.is_branch && fields.has(Field::kCallIndent);
  const bool file = indents && fields.has(Field::kDso) && !fields.has_any({Field::kIp, Field::kAddr});
  return bit(indents, kFunction) | bit(file, kFile) |
         bit(fields.has_any({Field::kSym, Field::kDso}), kNames) |
         bit(ip && fields.has(Field::kSrcLine), kLine) | bit(layout.shows_instruction, kInstruction) |
         bit(fields.empty(), kHidden) | bit(layout.keeps_text, kKeeps) | bit(layout.is_branch, kIsBranch) |
         bit(layout.style.flags, kFlags) | bit(ip, kIp) | bit(layout.shows_target, kTarget) |
         bit(has(Slot::kLead) || layout.shows_callchain, kLead) | bit(has(Slot::kMiddle), kMiddle) |
         bit(has(Slot::kTail), kTail) | bit(has(Slot::kBelow), kBelow);
}

}  // namespace ptscript::print

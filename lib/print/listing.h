// The fields that list code: the instructions along a branch stack, and source text.
#pragma once

#include "print/fields.h"

namespace ptscript::print {

inline constexpr Fields kListingFields = {Field::kBrStackInsn, Field::kBrStackInsnLen, Field::kBrStackDisasm};

void write_listing(const Line& line);
void write_source_code(const Line& line);

}  // namespace ptscript::print

#pragma once

#include "print/fields.h"

namespace ptscript::print {

// The synth field: what a packet that is no branch had to say.
void write_synth(const Line& line);

}  // namespace ptscript::print

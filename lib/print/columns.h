// The writers of the small fields. See field_table.cc.
#pragma once

#include "print/fields.h"

namespace ptscript::print {

void write_addr(const Line& line);
void write_access(const Line& line);
void write_ipc(const Line& line);

}  // namespace ptscript::print

// What follows from the options of a script and its recording, before any line is printed.
#pragma once

#include <memory>

#include "print/script.h"

namespace ptscript::print {

// Throws Unsupported. Call it before anything is printed, so that perf can still take over.
void refuse_unsupported(const recording::Recording& recording, const ScriptOptions& options);

// Works out what each option implies for the others. Throws an Error for those that exclude each other.
void complete(ScriptOptions& options, const recording::Recording& recording);

bool wants_instructions(const ScriptOptions& options);

// Null if there is none to decode. Its walk keeps no more than the options need.
std::unique_ptr<trace::Trace> open_trace(const samples::Session& session, const ScriptOptions& options,
                                         const samples::TimeRanges& times);

}  // namespace ptscript::print

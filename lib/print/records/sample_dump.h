// What -D says of a sample, after "PERF_RECORD_SAMPLE".
#pragma once

#include <string>

#include "recording/features.h"
#include "recording/record.h"

namespace ptscript::print {

void dump_sample(std::string& out, const recording::Record& record, const recording::Sample& sample,
                 const recording::Features& features);
void dump_deferred_callchain(std::string& out, const recording::Record& record,
                             const recording::DeferredCallchain& deferred);

}  // namespace ptscript::print

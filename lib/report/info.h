// `ptscript info`: what a recording holds, and where its code and names come from. No code is walked.
#pragma once

#include <string>

#include "samples/accesses.h"
#include "samples/session.h"

namespace ptscript::report {

struct InfoOptions {
  // Each is a shell pattern for the files whose slots or probes to list, in place of the overview.
  std::string plt_slots;
  std::string probes;
  samples::BpfOptions bpf;  // with objects, their member accesses are listed in place of the overview
};

std::string describe_recording(const samples::Session& session, const InfoOptions& options);

}  // namespace ptscript::report

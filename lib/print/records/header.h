// --header, --header-only and -I.
#pragma once

#include <string>

#include "recording/recording.h"

namespace ptscript::print {

struct HeaderOptions {
  bool header = false;       // --header
  bool header_only = false;  // --header-only
  bool full = false;         // -I
};

// Appends all that these options ask for, which may be nothing.
void append_header(std::string& out, const recording::Recording& recording, HeaderOptions options);

// The lines of one feature, in full.
void append_feature(std::string& out, const recording::Recording& recording, recording::Feature feature);

// The feature that a record of a pipe holds, if it is one that was read.
std::optional<recording::Feature> feature_in(const recording::FeatureRecord& record,
                                             const recording::Features& features);

}  // namespace ptscript::print

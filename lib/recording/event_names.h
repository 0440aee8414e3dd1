#pragma once

#include "recording/events.h"
#include "recording/features.h"

namespace ptscript::recording {

// Gives each event that has no name yet the one in the features or, failing that, the one that perf
// makes of its attribute.
void name_events(const Features& features, Events& events);

}  // namespace ptscript::recording

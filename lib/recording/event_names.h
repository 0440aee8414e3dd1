#pragma once

#include "recording/events.h"
#include "recording/features.h"

namespace ptscript::recording {

// The name that perf makes of an attribute, such as "branches:u".
std::string name_from(const Attr& attr, const Features& features);

// Gives each event that has no name yet the one in the features or, failing that, the one that perf
// makes of its attribute.
// As in perf, a description names only the first `describable` events: those that came before it.
void name_events(const Features& features, size_t describable, Events& events);

}  // namespace ptscript::recording

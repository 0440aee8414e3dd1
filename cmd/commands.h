// Each takes the arguments after its name, and returns the exit status.
#pragma once

#include "options.h"

namespace ptscript::cmd {

inline constexpr int kWhole = 0;
inline constexpr int kPartial = 1;
inline constexpr int kTrouble = 2;

inline int status_of(const samples::Session& session) {
  return session.recording().is_whole() ? kWhole : kPartial;
}

// Runs one, and turns whatever it throws into a message and an exit status.
int run(const std::function<int(const Arguments&)>& command, const Arguments& arguments);

// Runs the one that the first argument names, or else script.
int dispatch(const Arguments& arguments);

int script(const Arguments& arguments);
int baseline(const Arguments& arguments);
int diff(const Arguments& arguments);
int calls(const Arguments& arguments);
int profile(const Arguments& arguments);
int timeline(const Arguments& arguments);
int info(const Arguments& arguments);
int archive(const Arguments& arguments);

// The one screen of --help, with these lines about the other commands.
std::string overview(std::string_view commands);

}  // namespace ptscript::cmd

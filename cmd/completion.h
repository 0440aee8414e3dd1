// Shells complete a word by asking the program: `ptscript [COMMAND] --complete PREVIOUS WORD` prints what
// WORD may become, one to a line, with a tab before any description. No answer means that it is a file's
// name.
#pragma once

#include "options.h"

namespace ptscript::cmd {

// Whether `arguments` are such a question.
bool asks_for_completion(const Arguments& arguments);
std::string completions(const Options& options, std::string_view previous, std::string_view word);

// For a list such as "hw:+ip,-sy": the names that its last word may become.
Arguments complete_list(std::string_view typed, const std::vector<std::string_view>& names);

}  // namespace ptscript::cmd

// Command lines, as tables of options.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "report/scope.h"
#include "samples/accesses.h"
#include "samples/session.h"

namespace ptscript::cmd {

using Arguments = std::vector<std::string>;
using Apply = std::function<void(const std::string&)>;

struct Option {
  enum class Takes : uint8_t { kNothing, kValue, kOptionalValue };

  std::string name;  // "input,i"
  Takes takes;
  std::string_view value_name;
  std::string_view help;  // empty hides it
  Apply apply;
  // What a half-typed value may become. Without it, that is one of a value_name such as "a|b", or a file.
  std::function<Arguments(std::string_view)> complete;
};
using Options = std::vector<Option>;

void append(Options& options, Options more);
// The position of an option's value in `words`. Throws an Error that lists them if it is none.
size_t one_of(std::string_view option, std::string_view given, std::initializer_list<std::string_view> words);

// A switch, and its --no- form.
void add_switch(Options& options, const std::string& name, bool& value, std::string_view help);
Option action(std::string name, std::string_view help, std::function<void()> act);
Option value(std::string name, std::string_view value_name, std::string_view help, Apply apply);
Option optional_value(std::string name, std::string_view value_name, std::string_view help, Apply apply);
Option text(std::string name, std::string_view value_name, std::string_view help, std::string& into);
Option number(std::string name, std::string_view help, uint64_t least, uint64_t most,
              std::function<void(uint64_t)> apply);

// The options that say what to read and how, which every command has.
Options input_options(samples::InputOptions& input);

// The options that choose threads, files and functions.
Options filter_options(samples::Selection& only);
// --call
Option call_option(report::Scope& scope);
// --bpf-object and --btf.
Options bpf_options(samples::BpfOptions& bpf);

// Applies each option in the order given, and returns the arguments that are none. Throws an Error that
// names a bad one.
Arguments parse(const Arguments& arguments, const Options& options);

// A line for each option.
std::string describe(const Options& options);

// Thrown once --help or the like has printed what was asked for.
struct Done {};
[[noreturn]] void print_and_stop(std::string_view text);
// -h and --help, which print `summary` and then the options.
void add_help(Options& options, std::string_view summary);

}  // namespace ptscript::cmd

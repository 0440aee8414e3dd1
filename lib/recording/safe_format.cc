#include "recording/safe_format.h"

#include <event-parse.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "base/error.h"
#include "base/words.h"

namespace ptscript::recording {
namespace {

// Both this parser and the library's recurse for each operator and bracket.
constexpr unsigned kMostDepth = 1000;

void require(bool holds) {
  if (!holds) fail("a tracepoint's format is damaged");
}

bool is_one_of(std::string_view token, std::initializer_list<std::string_view> tokens) {
  return std::ranges::contains(tokens, token);
}

bool is_word(std::string_view token) {
  return !token.empty() && (std::isalnum(static_cast<unsigned char>(token[0])) != 0 || token[0] == '_');
}

bool is_quoted(std::string_view token) { return token.starts_with('"') || token.starts_with('\''); }

// Splits text as the library does.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_(text) { take(); }

  // Empty at the end.
  std::string_view next() const { return next_; }
  bool follows_blank_line() const { return follows_blank_line_; }

  std::string_view take() {
    const std::string_view space = rest_.substr(0, rest_.find_first_not_of(" \t\r\n"));
    follows_blank_line_ = std::ranges::count(space, '\n') > 1;
    rest_.remove_prefix(space.size());
    const std::string_view token = rest_.substr(0, length());
    rest_.remove_prefix(token.size());
    return std::exchange(next_, token);
  }
  bool skip(std::string_view token) { return next_ == token && !take().empty(); }
  void expect(std::initializer_list<std::string_view> tokens) {
    for (const std::string_view token : tokens) require(skip(token));
  }
  std::string_view word() {
    // The library expands a few macros with such names, which kernels once left in their formats.
    require(is_word(next_) && !next_.ends_with("_PR_FMT"));
    return take();
  }
  std::string_view quoted() {
    const auto is_plain = [](char c) { return (c >= ' ' && c <= '~') || c == '\n'; };
    require(is_quoted(next_) && next_.size() > 1 && std::ranges::all_of(next_, is_plain));
    return take();
  }

 private:
  size_t length() const {
    size_t end = 1;
    if (is_quoted(rest_)) {
      while (end < rest_.size() && (rest_[end] != rest_[0] || rest_[end - 1] == '\\')) end++;
      return end < rest_.size() ? end + 1 : 1;
    }
    while (is_word(rest_) && is_word(rest_.substr(end))) end++;
    return is_one_of(rest_.substr(0, 2), {"->", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "++", "--"})
               ? 2
               : end;
  }

  std::string_view rest_, next_;
  bool follows_blank_line_ = false;
};

// Each conversion must be one that printf can take. Returns the positions of the arguments that are widths.
std::set<size_t> widths_in(std::string_view format) {
  std::set<size_t> widths;
  bool is_counted = true;  // versions of the library differ on whether "%c" takes an argument
  const auto take = [&](std::string_view letters) {
    const std::string_view run = format.substr(0, format.find_first_not_of(letters));
    format.remove_prefix(run.size());
    return run;
  };
  for (size_t argument = 0; !format.empty();) {
    const bool is_pair = format[0] == '\\' || format.starts_with("%%"),
               converts = format[0] == '%' && !is_pair;
    format.remove_prefix(std::min<size_t>(format.size(), is_pair ? 2 : 1));
    if (!converts) continue;
    take("#-0");
    for (const std::string_view size : split(take("0123456789.*"), ".")) {
      require(size == "*" ? is_counted : to_number(size).value_or(~0U) <= kLargestTraceRecord);
      if (size == "*") widths.insert(argument++);
    }
    const bool has_length = !take("hlLzZ").empty();
    require(!format.empty() && take("#-0123456789.*").empty() && !(has_length && format[0] == 's'));
    is_counted &= std::string_view("diuoxXsp").contains(format[0]);
    format.remove_prefix(1);
    argument++;
  }
  return widths;
}

class Rewriter {
 public:
  Rewriter(std::string_view format, unsigned long_size) : tokens_(format), long_size_(long_size) {}

  // All before the "print fmt:" line.
  std::string head() {
    tokens_.expect({"name", ":"});
    std::string text = fmt::format("name: {}\n", tokens_.word());
    tokens_.expect({"ID", ":"});
    text += fmt::format("ID: {}\nformat:\n", number(UINT16_MAX));
    tokens_.expect({"format", ":"});
    // A blank line ends the common fields, and another the event's own.
    for (int group = 0; group < 2; group++) {
      for (bool is_first = true; tokens_.next() == "field" && (is_first || !tokens_.follows_blank_line());
           is_first = false) {
        text += field();
      }
      text += '\n';
    }
    return text;
  }

  std::string print_line() {
    tokens_.expect({"print", "fmt", ":"});
    std::string format;
    do {
      require(tokens_.next().starts_with('"'));
      const std::string_view part = tokens_.quoted();
      format += part.substr(1, part.size() - 2);
    } while (is_quoted(tokens_.next()));
    const std::set<size_t> widths = widths_in(format);
    std::string text = fmt::format("print fmt: \"{}\"", format);
    size_t count = 0;
    for (; tokens_.skip(","); count++)
      text += ", " + (widths.contains(count) ? bounded(expression()) : expression().text);
    require(tokens_.next().empty() && (widths.empty() || *widths.rbegin() < count));
    return text;
  }

 private:
  struct Value {
    std::string text;
    enum Kind : uint8_t { kOther, kAtom, kData } kind = kOther;  // data is a field, or a dynamic array
  };

  // One more level of recursion, for as long as it lives.
  struct Deeper {
    explicit Deeper(unsigned& depth) : depth(depth), before(depth) { again(); }
    Deeper(const Deeper&) = delete;
    ~Deeper() { depth = before; }
    void again() const { require(++depth <= kMostDepth); }
    unsigned& depth;
    unsigned before;
  };

  uint64_t number(uint64_t most) {
    const std::optional<uint64_t> value = to_number(tokens_.word());
    require(value && *value <= most);
    return *value;
  }

  uint64_t property(std::string_view name) {
    tokens_.expect({name, ":"});
    const uint64_t value = number(kLargestTraceRecord);
    tokens_.expect({";"});
    return value;
  }

  std::string field() {
    tokens_.expect({"field"});
    tokens_.skip("special");
    tokens_.expect({":"});
    std::string declaration(tokens_.word());
    std::string_view name;
    while (is_word(tokens_.next()) || is_one_of(tokens_.next(), {"*", "."})) {
      if (tokens_.skip("__attribute__")) {
        while (!is_one_of(tokens_.next(), {")", ""})) tokens_.take();
        while (tokens_.skip(")")) continue;
      } else if (!tokens_.skip(".")) {
        name = tokens_.next() == "*" ? tokens_.take() : tokens_.word();
        declaration += fmt::format(" {}", name);
      }
    }
    require(!name.empty());
    if (tokens_.skip("[")) {
      // The library takes the last token for the length.
      std::string_view length;
      while (!is_one_of(tokens_.next(), {"]", ""})) length = tokens_.take();
      tokens_.expect({"]"});
      declaration += fmt::format("[{}]", to_number(length) ? length : "");
      if (tokens_.next() != ";") declaration += fmt::format(" {}", name = tokens_.word());
    }
    tokens_.expect({";"});
    const uint64_t offset = property("offset"), size = property("size");
    const uint64_t is_signed = tokens_.next() == "signed" ? property("signed") : 0;
    const bool is_dynamic = declaration.starts_with("__data_loc") || declaration.starts_with("__rel_loc");
    require(is_word(name) && (!is_dynamic || size == 4) && !declaration.starts_with("__attribute__"));
    sizes_.try_emplace(name, size);
    return fmt::format("\tfield:{};\toffset:{};\tsize:{};\tsigned:{};\n", declaration, offset, size,
                       is_signed);
  }

  const std::pair<const std::string_view, uint64_t>& known_field() {
    const auto found = sizes_.find(tokens_.word());
    require(found != sizes_.end());
    return *found;
  }

  static std::string bounded(const Value& value) {
    const bool is_small = to_number(value.text).value_or(~0U) <= kLargestTraceRecord;
    return is_small ? value.text : fmt::format("ptscript_bounded(({}))", value.text);
  }

  // The order among these operators is left to the library.
  Value expression() {
    const Deeper deeper(depth_);
    Value value = product();
    while (is_one_of(tokens_.next(), {"+", "-", "<<", ">>", "<", ">", "<=", ">=", "==", "!=", "&", "^", "|",
                                      "&&", "||", "?"})) {
      deeper.again();
      const std::string_view operation = tokens_.take();
      value.text += fmt::format(" {} ", operation);
      if (operation == "?") {
        value.text += expression().text + " : ";
        tokens_.expect({":"});
      }
      value.text += product().text;
      value.kind = Value::kOther;
    }
    return value;
  }

  Value product() {
    const Deeper deeper(depth_);
    Value value = unary();
    while (is_one_of(tokens_.next(), {"*", "/", "%"})) {
      deeper.again();
      const std::string_view operation = tokens_.take();
      if (operation == "*" && tokens_.next() == ")" && value.kind == Value::kAtom &&
          !value.text.ends_with('*'))
        return {value.text + " *", Value::kAtom};  // the type in a cast
      const std::string right = unary().text;
      value = {operation == "*"   ? fmt::format("{} * {}", value.text, right)
               : operation == "/" ? fmt::format("ptscript_quotient(({}), ({}))", value.text, right)
                                  : fmt::format("ptscript_remainder(({}), ({}))", value.text, right)};
    }
    return value;
  }

  Value unary() {
    const Deeper deeper(depth_);
    if (is_one_of(tokens_.next(), {"-", "+", "~", "!"})) {
      const std::string_view operation = tokens_.take();
      return {fmt::format("{} {}", operation, unary().text)};
    }
    Value value = primary();
    if (!tokens_.skip("[")) return value;
    // The library finds the end of a dynamic array's index only in parentheses, and that of "a ? b : c[1]"
    // too.
    value = {fmt::format("(({})[{}])", value.text, bounded(expression()))};
    tokens_.expect({"]"});
    return value;
  }

  Value primary() {
    const Deeper deeper(depth_);
    if (tokens_.skip("(")) return in_parentheses();
    if (tokens_.skip("REC")) return member();
    if (is_quoted(tokens_.next())) {
      std::string text(tokens_.quoted());
      while (text[0] == '"' && tokens_.next().starts_with('"')) text += tokens_.quoted();
      return {text};
    }
    std::string text(tokens_.word());
    if (tokens_.skip("(")) {
      Value value = call(text);
      tokens_.expect({")"});
      return value;
    }
    while (is_word(tokens_.next())) text += fmt::format(" {}", tokens_.word());
    return {text, Value::kAtom};
  }

  Value member() {
    if (tokens_.next() == ")") return {"REC"};
    tokens_.expect({"->"});
    return {fmt::format("REC->{}", known_field().first), Value::kData};
  }

  Value in_parentheses() {
    Value value = expression();
    tokens_.expect({")"});
    if (value.text == "REC") return member();
    value.text = fmt::format("({})", value.text);
    if (!is_word(tokens_.next()) && !is_quoted(tokens_.next()) && tokens_.next() != "(") return value;
    require(value.kind == Value::kAtom);
    return {value.text + primary().text};
  }

  Value call(const std::string& name) {
    if (name == "sizeof") return size_of();
    if (name.starts_with("__get_")) {
      const auto& [field, size] = known_field();
      require(size == 4);
      const bool is_data = name.ends_with("dynamic_array") || name.contains("sockaddr");
      return {fmt::format("{}({})", name, field), is_data ? Value::kData : Value::kOther};
    }
    const bool dumps = is_one_of(name, {"__print_hex", "__print_hex_str", "__print_array"});
    const Value first = expression();
    require(!dumps || first.kind == Value::kData);
    std::string text = fmt::format("{}({}", name, first.text);
    while (tokens_.skip(",") && tokens_.next() != ")")
      text += ", " + (dumps ? bounded(expression()) : tokens_.skip("{") ? table_row() : expression().text);
    return {text + ")"};
  }

  std::string table_row() {
    const std::string value = expression().text;
    tokens_.expect({","});
    const std::string text = primary().text;
    tokens_.expect({"}"});
    return fmt::format("{{ {}, {} }}", value, text);
  }

  // The library's own sizeof uses memory that it has freed.
  Value size_of() {
    if (tokens_.skip("REC")) {
      tokens_.expect({"->"});
      return {std::to_string(known_field().second)};
    }
    const std::map<std::string_view, unsigned> sizes = {
        {"char", 1}, {"u8", 1},  {"short", 2}, {"u16", 2},       {"unsigned", 4},
        {"int", 4},  {"u32", 4}, {"u64", 8},   {"long long", 8}, {"long", long_size_}};
    const std::string type = primary().text;
    const auto found = sizes.find(type.starts_with("unsigned ") ? type.substr(9) : type);
    require(found != sizes.end());
    return {std::to_string(found->second)};
  }

  Tokens tokens_;
  unsigned long_size_;
  std::map<std::string_view, uint64_t> sizes_;  // of the fields
  unsigned depth_ = 0;
};

}  // namespace

std::optional<std::string> safe_format(std::string_view format, unsigned long_size) {
  Rewriter rewriter(format, long_size);
  std::optional<std::string> text;
  try {
    text = rewriter.head();
    *text += rewriter.print_line();
  } catch (const Error&) {
    // What came before the damage stands.
  }
  return text;
}

void add_safe_functions(tep_handle* handle) {
  using Number = unsigned long long;
  const auto add = [&](std::string name, tep_func_handler function, tep_func_arg_type second) {
    tep_register_print_function(handle, function, TEP_FUNC_ARG_LONG, name.data(), TEP_FUNC_ARG_LONG, second,
                                TEP_FUNC_ARG_VOID);
  };
  // Division by zero is as BPF defines it.
  add(
      "ptscript_quotient", [](trace_seq*, Number* n) { return n[1] != 0 ? n[0] / n[1] : 0; },
      TEP_FUNC_ARG_LONG);
  add(
      "ptscript_remainder", [](trace_seq*, Number* n) { return n[1] != 0 ? n[0] % n[1] : n[0]; },
      TEP_FUNC_ARG_LONG);
  add(
      "ptscript_bounded", [](trace_seq*, Number* n) { return n[0] <= kLargestTraceRecord ? n[0] : 0; },
      TEP_FUNC_ARG_VOID);
}

}  // namespace ptscript::recording

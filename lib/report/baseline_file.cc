#include <fmt/format.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "base/messages.h"
#include "base/text.h"
#include "base/words.h"
#include "report/baseline.h"

namespace ptscript::report {
namespace {

constexpr std::string_view kMagic = "ptscript baseline";
constexpr uint64_t kVersion = 1;
constexpr std::string_view kSpaces = " \t\r\n";
// Deeper lines are indented no further. Their depth is written out anyway.
constexpr uint32_t kMaxIndent = 32;

struct ListKeyword {
  std::string_view word;
  samples::NameList Recipe::* list;
};
constexpr std::array kLists = {ListKeyword{"dso", &Recipe::files}, ListKeyword{"symbol", &Recipe::symbols},
                               ListKeyword{"comm", &Recipe::comms}};

// A file's name is one word.
std::string replace_all(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}
std::string word_of(const std::string& file) { return replace_all(file, " ", "\\x20"); }

class Parser {
 public:
  explicit Parser(const std::string& path) : path_(path) {}

  Baseline parse(std::string_view text) {
    for_each_line(text, [&](std::string_view line) {
      line_ = line;
      number_++;
      const std::string_view keyword = next_word();
      if (keyword.empty() || keyword.starts_with('#')) return;
      if (ended_) refuse("something follows the total");
      take(keyword);
      if (!next_word().empty()) refuse("it has too many words");
    });
    if (!ended_) fail("{} is cut short: it has no total", path_);
    return std::move(result_);
  }

 private:
  [[noreturn]] void refuse(std::string_view why) const { fail("{}:{}: {}", path_, number_, why); }

  std::string_view next_word() {
    line_.remove_prefix(std::min(line_.find_first_not_of(kSpaces), line_.size()));
    const std::string_view word = line_.substr(0, line_.find_first_of(kSpaces));
    line_.remove_prefix(word.size());
    return word;
  }

  std::string rest() {
    const std::vector<std::string_view> parts = split(std::exchange(line_, {}), "\n");
    if (parts.empty()) refuse("a name is missing");
    return printable(parts.front());
  }

  std::string file() { return printable(replace_all(std::string(next_word()), "\\x20", " ")); }
  Name name() { return {file(), rest()}; }

  uint64_t count_in(std::string_view word) const {
    const std::optional<uint64_t> value = to_number(word);
    if (!value || *value > INT64_MAX) refuse(fmt::format("'{}' is no count", word));
    return *value;
  }

  Range range() {
    const std::string_view word = next_word();
    const size_t dots = word.find("..");
    Range result = count_in(word.substr(0, dots));
    if (dots != std::string_view::npos) result.most = count_in(word.substr(dots + 2));
    if (result.most < result.least) refuse(fmt::format("the range {} is backwards", word));
    return result;
  }

  bool choice(std::string_view no, std::string_view yes) {
    const std::string_view word = next_word();
    if (word != no && word != yes) refuse(fmt::format("'{}' is neither {} nor {}", word, no, yes));
    return word == yes;
  }

  void take(std::string_view keyword) {
    Recipe& recipe = result_.recipe;
    if (!std::exchange(begun_, true)) {
      next_word();
      if (const uint64_t version = count_in(next_word()); version != kVersion)
        refuse(
            fmt::format("the format has version {}, and this ptscript reads version {}", version, kVersion));
    } else if (const auto* list = std::ranges::find(kLists, keyword, &ListKeyword::word);
               list != kLists.end()) {
      (recipe.*list->list).add_one(rest());
    } else if (keyword == "level") {
      recipe.sequences = choice("functions", "calls");
    } else if (keyword == "code") {
      recipe.all_code = choice("own", "all");
    } else if (keyword == "under") {
      recipe.under = rest();
    } else if (keyword == "gaps") {
      result_.has_gaps = choice("none", "accepted");
    } else if (keyword == "compiler") {
      std::set<std::string>& names = result_.compilers[file()];
      names.insert(rest());
    } else if (keyword == "function") {
      const Baseline::Row row{range(), range(), range()};
      const auto [entry, is_new] = result_.rows.emplace(name(), row);
      if (!is_new) refuse("the function is listed twice");
      row_ = &entry->second;
    } else if (keyword == "calls") {
      if (row_ == nullptr) refuse("calls come before any function");
      const Range calls = range();
      if (!row_->callees.emplace(name(), calls).second) refuse("the callee is listed twice");
    } else if (keyword == "thread") {
      Baseline::Sequence& sequence = result_.threads[printable(next_word())];
      lines_ = choice("steady", "varies") ? nullptr : &sequence.emplace();
    } else if (keyword == "call" || keyword == "repeat") {
      if (lines_ == nullptr) refuse("it belongs to no steady thread");
      lines_->push_back({static_cast<uint32_t>(count_in(next_word())), count_in(next_word()),
                         keyword == "call" ? name() : Name()});
    } else if (keyword == "total") {
      result_.total = range();
      ended_ = true;
    } else {
      refuse(fmt::format("no line of a baseline begins with '{}'", keyword.substr(0, 40)));
    }
  }

  const std::string& path_;
  std::string_view line_;  // what is left of it
  size_t number_ = 0;
  bool begun_ = false;
  bool ended_ = false;
  Baseline result_;
  Baseline::Row* row_ = nullptr;
  std::vector<Baseline::Line>* lines_ = nullptr;
};

}  // namespace

std::string format_baseline(const Baseline& baseline) {
  const Recipe& recipe = baseline.recipe;
  std::string text = fmt::format("{} {}\nlevel {}\ncode {}\n", kMagic, kVersion,
                                 recipe.sequences ? "calls" : "functions", recipe.all_code ? "all" : "own");
  const auto out = std::back_inserter(text);
  for (const ListKeyword& keyword : kLists) {
    for (const std::string& name : (recipe.*keyword.list).names()) {
      // A file's folder differs from one machine to the next.
      const size_t start = keyword.list == &Recipe::files ? name.rfind('/') + 1 : 0;
      fmt::format_to(out, "{} {}\n", keyword.word, printable(name.substr(start)));
    }
  }
  if (!recipe.under.empty()) fmt::format_to(out, "under {}\n", printable(recipe.under));
  fmt::format_to(out, "gaps {}\n", baseline.has_gaps ? "accepted" : "none");
  for (const auto& [file, names] : baseline.compilers) {
    for (const std::string& name : names) fmt::format_to(out, "compiler {} {}\n", word_of(file), name);
  }

  fmt::format_to(out, "\n#        {:>12} {:>12} {:>9}  file function\n", "self", "inclusive", "calls");
  for (const auto& [name, row] : baseline.rows) {
    fmt::format_to(out, "function {:>12} {:>12} {:>9}  {} {}\n", row.self.text(), row.inclusive.text(),
                   row.calls.text(), word_of(name.file), name.function);
    for (const auto& [callee, calls] : row.callees)
      fmt::format_to(out, "  calls {:>36}    {} {}\n", calls.text(), word_of(callee.file), callee.function);
  }
  for (const auto& [name, sequence] : baseline.threads) {
    fmt::format_to(out, "\nthread {} {}\n", name, sequence ? "steady" : "varies");
    if (!sequence) continue;
    for (const Baseline::Line& line : *sequence) {
      text.append(2 * size_t{std::min(line.depth, kMaxIndent)}, ' ');
      if (line.name.file.empty()) {
        fmt::format_to(out, "repeat {} {}\n", line.depth, line.count);
      } else {
        fmt::format_to(out, "call {} {} {} {}\n", line.depth, line.count, word_of(line.name.file),
                       line.name.function);
      }
    }
  }
  fmt::format_to(out, "\ntotal {}\n", baseline.total.text());
  return text;
}

std::optional<Baseline> read_baseline(const std::string& path) {
  if (struct stat status{}; stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  const File file(path);
  const std::vector<uint8_t> head = file.read(0, 4096);
  const std::string_view start = without_byte_order_mark(text_of(head));
  if (head.empty()) fail("{} is empty", path);
  if (start.starts_with("PERF") || start.starts_with("2ELIFREP")) return {};
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff"))
    fail("{} is UTF-16; save it as UTF-8", path);
  const std::vector<std::string_view> words = split(start, kSpaces);
  if (words.size() < 2 || fmt::format("{} {}", words[0], words[1]) != kMagic)
    fail("{} is neither a recording nor a baseline, which begins with '{}'", path, kMagic);
  return Parser(path).parse(text_of(file.read(0, file.size())));
}

}  // namespace ptscript::report

#include "report/functions.h"

#include <algorithm>

#include "base/words.h"

namespace ptscript::report {
namespace {

using binary::Symbol;
using binary::SymbolKind;
using namespace std::string_view_literals;

constexpr std::string_view kNoSymbol = "[no symbol]";
constexpr std::array kThunkPrefixes = {
    "__x86_indirect_"sv, "__x86_return_thunk"sv,    "__llvm_retpoline_"sv, "__llvm_external_retpoline_"sv,
    "srso_"sv,           "retbleed_return_thunk"sv, "its_return_thunk"sv};

bool is_thunk(const Symbol& symbol) {
  return std::ranges::any_of(kThunkPrefixes, [&](std::string_view prefix) {
    return std::string_view(symbol.raw_name).starts_with(prefix);
  });
}

bool answers_to(const Function& function, const Symbol* symbol, std::string_view wanted) {
  if (is_called(function.name.function, wanted)) return true;
  return symbol != nullptr && !symbol->is_plt() &&
         std::ranges::any_of(function.image->aliases(*symbol), [&](const Symbol& alias) {
           return alias.raw_name == wanted || is_called(plain_name(alias.raw_name), wanted);
         });
}

// The GOT entry that `call *entry(%rip)` or `jmp *entry(%rip)` reads, as an ELF address.
std::optional<uint64_t> got_entry_of(const code::Block& block) {
  const code::Instruction& last = block.instructions().back();
  const std::optional<uint64_t> address = block.end().image->address_of(block.end().offset);
  if (last.mode != code::Mode::k64 || last.size < 6 || !address) return {};
  ByteReader reader(last.bytes().last(6), "an instruction");
  const uint16_t opcode = reader.u16();
  if (opcode != 0x15ff && opcode != 0x25ff) return {};
  return *address + last.size + reader.i32();
}

}  // namespace

std::string Functions::label(FunctionId id) const {
  const Name& name = functions_[id].name;
  if (!is(id, kNameless)) return name.function;
  return name.file.starts_with('[') ? name.file : "[" + name.file + "]";
}

std::string Functions::suggest(std::string_view wanted) const {
  std::vector<std::string_view> names;
  for (const Function& each : functions_)
    names.push_back(std::string_view(each.name.function).substr(0, each.name.function.find('(')));
  return suggestion(wanted, names);
}

FunctionId Functions::look_up(const code::Site& site) {
  const FunctionId id = of(site.image, site.symbol(), site.offset);
  site.function.store(id, std::memory_order_relaxed);
  return id;
}

FunctionId Functions::of(const binary::Image* image, const Symbol* symbol, uint64_t offset) {
  const void* key = symbol != nullptr ? static_cast<const void*>(symbol) : image;
  if (const auto known = by_symbol_.find(key); known != by_symbol_.end()) return known->second;

  Function function{
      {file_key(image), std::string(kNoSymbol)}, image, symbol != nullptr ? symbol->start : offset};
  Facts facts;
  if (symbol == nullptr) {
    facts.traits = kNameless;
  } else if (symbol->is_plt()) {
    const std::string import = plain_name(symbol->import);
    function.name.function = import.empty() ? "[plt]" : import + "@plt";
    facts = {static_cast<uint8_t>(symbol->is_plt_slot() ? kGlue : kGlue | kBinder),
             import.empty() ? 0 : import_named(import)};
  } else {
    // To tell namesakes apart may take the file's DWARF, which is not worth loading for a name never shown.
    const bool may_show = scope_.under || is_own_code(image) || selects_file(function);
    function.name.function = may_show ? namers_.try_emplace(image, *image).first->second.name_of(*symbol)
                                      : plain_name(preferred_alias(*image, *symbol).raw_name);
    if (is_thunk(*symbol)) facts.traits |= kGlue;
    if (std::ranges::contains(image->aliases(*symbol), SymbolKind::resolver, &Symbol::kind)) {
      facts.traits |= kResolver;
      function.name.function += " [resolver]";
    }
  }
  if (selects(function, symbol)) facts.traits |= kSelected;
  if (scope_.under && (facts.traits & (kGlue | kResolver)) == 0 &&
      answers_to(function, symbol, scope_.under->text))
    facts.traits |= kChosen;
  if (image != nullptr && std::ranges::any_of(image->probes(), [&](const binary::Probe& probe) {
        return symbol == nullptr || symbol->holds(probe.offset);
      })) {
    facts.traits |= kHasProbes;
  }
  return by_symbol_[key] = add(std::move(function), facts);
}

FunctionId Functions::add(Function function, Facts facts) {
  const auto [entry, is_new] = by_name_.try_emplace(function.name, functions_.size());
  if (is_new) {
    functions_.push_back(std::move(function));
    facts_.push_back(facts);
  }
  facts_[entry->second].traits |= facts.traits & (kHasProbes | kChosen);
  return entry->second;
}

bool Functions::selects_file(const Function& function) const {
  const samples::NameList& files = scope_.selection.dsos();
  const binary::Image* image = function.image;
  if (files.empty()) return !scope_.own_code_only || is_own_code(image);
  return files.contains(function.name.file) ||
         (image != nullptr && (files.contains(image->short_name()) || files.contains(image->path())));
}

bool Functions::selects(const Function& function, const Symbol* symbol) const {
  const samples::NameList& names = scope_.selection.symbols();
  return selects_file(function) &&
         (names.empty() || std::ranges::any_of(names.names(), [&](const std::string& wanted) {
            return answers_to(function, symbol, wanted);
          }));
}

FunctionId Functions::import_named(std::string name) {
  const bool chosen = scope_.under && is_called(name, scope_.under->text);
  return add({{std::string(kImported), std::move(name)}}, {chosen ? uint8_t{kChosen} : uint8_t{}});
}

FunctionId Functions::import_of(const trace::Step& step) {
  // Addresses have 48 bits, so two pairs of sites share a key only if both lie gigabytes apart.
  const uint64_t key =
      std::rotl(reinterpret_cast<uint64_t>(step.from), 32) ^ reinterpret_cast<uint64_t>(step.to);
  const auto [number, is_new] = branch_index_.find_or_add(key);
  if (is_new) branch_imports_.push_back(import_named(import_name(step)));
  return branch_imports_[number];
}

std::string Functions::import_name(const trace::Step& step) {
  const code::Site& target = *step.to;
  if (target.image == step.from->image || is_own_code(target.image)) return label(of(target));
  if (step.is(trace::Step::kClosing)) {
    const std::optional<uint64_t> entry = got_entry_of(code::Block::ending_at(*step.from));
    const std::string_view import = entry ? step.from->image->import_at(*entry) : "";
    if (!import.empty()) return plain_name(import);
  }
  if (const Symbol* symbol = target.symbol(); symbol != nullptr && symbol->start == target.offset) {
    const Symbol& alias = preferred_alias(*target.image, *symbol);
    if (alias.binding != binary::Binding::local) return plain_name(alias.raw_name);
  }
  return "[" + file_key(target.image) + "]";
}

}  // namespace ptscript::report

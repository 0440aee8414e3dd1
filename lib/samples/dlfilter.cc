#include "samples/dlfilter.h"

#include <dlfcn.h>

#include <cstdlib>
#include <cstring>

#include "base/error.h"
#include "base/messages.h"
#include "base/stdout_capture.h"
#include "base/words.h"
#include "binary/paths.h"
#include "samples/dlfilter_view.h"

namespace ptscript::samples {
namespace {

class SharedObject {
 public:
  explicit SharedObject(const std::string& path) : handle_(dlopen(path.c_str(), RTLD_NOW), dlclose) {}

  bool is_open() const { return handle_ != nullptr; }
  void close() { handle_.reset(); }
  // Null if there is none.
  template <class T>
  T* find(const char* name) const {
    return reinterpret_cast<T*>(dlsym(handle_.get(), name));
  }

 private:
  std::unique_ptr<void, int (*)(void*)> handle_;
};

// The current folder, and then the one that perf installs its own filters in.
std::vector<std::string> filter_folders() {
  if (const char* given = std::getenv("PERF_EXEC_PATH"); given != nullptr && *given != '\0')
    return {".", fmt::format("{}/dlfilters", given)};
  return {".", "/usr/libexec/perf-core/dlfilters", "/usr/lib/perf-core/dlfilters"};
}

// A name that is in neither is left to the dynamic loader.
std::string find_filter(const std::string& name) {
  if (name.contains('/')) return name;
  for (const std::string& folder : filter_folders()) {
    if (std::string path = fmt::format("{}/{}", folder, name); binary::is_readable(path)) return path;
  }
  return name;
}

// What the filter hands back to each callback.
struct Context {
  std::vector<std::string> arguments;
  std::vector<char*> argv;
  SampleView* view = nullptr;  // while it is being shown a sample
};

// No exception may pass through the filter's frames.
template <class Answer, class Ask>
Answer about_sample(void* context, Answer otherwise, Ask ask) noexcept {
  SampleView* view = static_cast<Context*>(context)->view;
  try {
    return view != nullptr ? ask(*view) : otherwise;
  } catch (const std::exception& error) {
    write_note(error.what());
    return otherwise;
  }
}

const abi::Location* resolve_ip(void* context) {
  return about_sample<const abi::Location*>(context, nullptr, [](SampleView& view) { return view.ip(); });
}

const abi::Location* resolve_addr(void* context) {
  return about_sample<const abi::Location*>(context, nullptr, [](SampleView& view) { return view.addr(); });
}

char** args(void* context, int* count) {
  if (count == nullptr) return nullptr;
  *count = static_cast<int>(static_cast<Context*>(context)->arguments.size());
  return static_cast<Context*>(context)->argv.data();
}

// The filter says how much of a Location it has room for.
int32_t resolve_address(void* context, uint64_t address, abi::Location* into) {
  if (into == nullptr) return -1;
  return about_sample(context, -1, [&](SampleView& view) {
    abi::Location location = view.locate(address);
    location.size = into->size;
    std::memcpy(into, &location, std::min<size_t>(location.size, sizeof location));
    return 0;
  });
}

const uint8_t* insn(void* context, uint32_t* size) {
  if (size == nullptr) return nullptr;
  const Bytes bytes = about_sample(context, Bytes(), [](SampleView& view) { return view.instruction(); });
  *size = bytes.size();
  return bytes.data();
}

const char* srcline(void* context, uint32_t* line) {
  if (line == nullptr) return nullptr;
  return about_sample<const char*>(context, nullptr,
                                   [&](SampleView& view) { return view.source_line(*line); });
}

abi::Attr* attr(void* context) {
  return about_sample<abi::Attr*>(context, nullptr, [](SampleView& view) { return view.attr(); });
}

int32_t object_code(void* context, uint64_t address, void* into, uint32_t size) {
  return about_sample(context, -1, [&](SampleView& view) {
    return view.read_code(address, {static_cast<uint8_t*>(into), size});
  });
}

// A Location owns nothing.
void al_cleanup(void* /*context*/, abi::Location* /*location*/) {}

}  // namespace

struct Dlfilter::State {
  State(const DlfilterOptions& options, Print print)
      : name(options.file), print(std::move(print)), object(find_filter(name)), context{options.arguments} {}

  // After each call into the filter.
  int conclude(const char* function, int result) {
    if (output.has_text()) print(output.take());
    if (result < 0) give_up(function, result);
    return result;
  }

  [[noreturn]] void give_up(const char* function, int result) const {
    throw DlfilterError(fmt::format("{} of the dlfilter {} failed with {}", function, name, result));
  }

  bool admits(abi::Filter* filter, const char* function, const Sample& sample) {
    if (filter == nullptr) return true;
    context.view = &*view;
    const int result = filter(data, &view->show(sample), &context);
    context.view = nullptr;
    // It gets to clean up even so.
    if (result < 0) stop();
    return conclude(function, result) == 0;
  }

  int stop() {
    auto* function = object.find<abi::Stop>("stop");
    const int result = function != nullptr ? function(data, &context) : 0;
    object.close();
    return result;
  }

  std::string name;
  Print print;
  StdoutCapture output;  // outlasts the object, which may print as it is loaded and unloaded
  SharedObject object;
  Context context;
  std::optional<SampleView> view;
  abi::Filter* early = nullptr;
  abi::Filter* late = nullptr;
  void* data = nullptr;
};

Dlfilter::Dlfilter(const DlfilterOptions& options, Print print)
    : state_(std::make_unique<State>(options, std::move(print))) {
  State& s = *state_;
  if (!s.object.is_open()) fail("cannot load the dlfilter: {}", dlerror());
  for (std::string& argument : s.context.arguments) s.context.argv.push_back(argument.data());
  s.context.argv.push_back(nullptr);
  s.early = s.object.find<abi::Filter>("filter_event_early");
  s.late = s.object.find<abi::Filter>("filter_event");
  if (auto* callbacks = s.object.find<abi::Callbacks>("perf_dlfilter_fns")) {
    *callbacks = {resolve_ip, resolve_addr, args,        resolve_address, insn,
                  srcline,    attr,         object_code, al_cleanup};
  }
}

Dlfilter::~Dlfilter() = default;

void Dlfilter::start(const Session& session, const trace::Config* trace, const Selection& selection,
                     bool kernel_path) {
  State& s = *state_;
  s.view.emplace(session, trace, selection, kernel_path);
  auto* start = s.object.find<abi::Start>("start");
  if (const int result = s.conclude("start", start != nullptr ? start(&s.data, &s.context) : 0); result != 0)
    s.give_up("start", result);
}

bool Dlfilter::admits_early(const Sample& sample) {
  return state_->admits(state_->early, "filter_event_early", sample);
}

bool Dlfilter::admits(const Sample& sample) { return state_->admits(state_->late, "filter_event", sample); }

void Dlfilter::stop() { state_->conclude("stop", state_->stop()); }

std::string list_dlfilters(bool at_length) {
  std::string list = "List of available dlfilters:\n";
  for (const std::string& folder : filter_folders()) {
    for (const std::string& name : binary::names_in(folder)) {
      const std::string path = fmt::format("{}/{}", folder, name);
      if (!name.ends_with(".so") || !binary::is_regular_file(path)) continue;
      const SharedObject object(path);
      if (!object.is_open() || (object.find<abi::Filter>("filter_event") == nullptr &&
                                object.find<abi::Filter>("filter_event_early") == nullptr)) {
        continue;
      }
      auto* describe = object.find<abi::Describe>("filter_description");
      const char* details = nullptr;
      const char* summary = describe != nullptr ? describe(&details) : nullptr;
      list += fmt::format("  {:36} {}\n", printable(name), printable(summary != nullptr ? summary : ""));
      if (!at_length || details == nullptr) continue;
      for (const std::string_view line : split(details, "\n"))
        list += fmt::format("{:39}{}\n", "", printable(line));
    }
  }
  return list;
}

}  // namespace ptscript::samples

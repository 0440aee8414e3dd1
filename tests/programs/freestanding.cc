// C++ names in a program with no library and so no PLT, whose slots perf 6.1 misnames.
namespace work {

volatile long sink;

[[gnu::noinline]] long descend(int depth) { return depth != 0 ? descend(depth - 1) + sink : 1; }
[[gnu::noinline]] long descend(const char* text) { return descend(*text); }

template <class T>
struct Counter {
  [[gnu::noinline]] long operator()(T value) const { return descend(value) + sink; }
};

}  // namespace work

extern "C" void _start() {
  work::sink = work::Counter<int>()(3) + work::Counter<const char*>()("\2");
  asm volatile("syscall" : : "a"(60), "D"(0));  // exit
}

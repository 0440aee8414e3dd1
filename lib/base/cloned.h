#pragma once

// Compiles a function twice, once for processors with AVX2 and POPCNT. The loader picks the version.
#if defined(__x86_64__) && !defined(PTSCRIPT_SANITIZED)
#define PTSCRIPT_CLONED [[gnu::target_clones("avx2", "default")]]
#else
#define PTSCRIPT_CLONED
#endif

// A dlfilter of the kind that magic-trace uses: it drops the branches that stay within a function.
#include <perf/perf_dlfilter.h>

struct perf_dlfilter_fns perf_dlfilter_fns;

int filter_event_early(void* data, const struct perf_dlfilter_sample* sample, void* context) {
  if (!sample->ip || !sample->addr_correlates_sym) return 0;
  const struct perf_dlfilter_al* from = perf_dlfilter_fns.resolve_ip(context);
  const struct perf_dlfilter_al* to = perf_dlfilter_fns.resolve_addr(context);
  return from && to && from->sym && from->sym == to->sym;
}

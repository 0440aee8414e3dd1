// A dlfilter that prints all that it can learn of each sample, and keeps every other one.
#include <perf/perf_dlfilter.h>
#include <stdio.h>

struct perf_dlfilter_fns perf_dlfilter_fns;

static void print_bytes(const char* name, const void* bytes, int size) {
  printf(" %s ", name);
  for (int i = 0; i < size; i++) printf("%02x", ((const unsigned char*)bytes)[i]);
}

static void print_location(const char* name, const struct perf_dlfilter_al* at) {
  if (at == NULL) return;
  printf("  %s %s+%x %llx in %llx-%llx binding %d kernel %d", name, at->sym ? at->sym : "-", at->symoff,
         at->addr, at->sym_start, at->sym_end, at->sym_binding, at->is_kernel_ip);
  if (at->dso != NULL) printf(" %s 64-bit %d", at->dso, at->is_64_bit);
  print_bytes("id", at->buildid, at->buildid_size);
  printf(" comm %s filtered %d\n", at->comm ? at->comm : "-", at->filtered != 0);
}

int start(void** data, void* context) {
  static int count;
  *data = &count;
  int argc;
  char** argv = perf_dlfilter_fns.args(context, &argc);
  for (int i = 0; i < argc; i++) printf("argument %s\n", argv[i]);
  return perf_dlfilter_fns.resolve_ip(context) != NULL;
}

int filter_event_early(void* data, const struct perf_dlfilter_sample* s, void* context) {
  const struct perf_event_attr* attr = perf_dlfilter_fns.attr(context);
  printf("%s %d/%d cpu %d time %llu ip %llx addr %llx flags %x period %llu id %llu mode %d misc %x\n",
         s->event, s->pid, s->tid, s->cpu, s->time, s->ip, s->addr, s->flags, s->period, s->id, s->cpumode,
         s->misc);
  printf("  ipc %llu/%llu weight %llu data %llx tx %llx type %x config %llx user %d", s->insn_cnt, s->cyc_cnt,
         s->weight, s->data_src, s->transaction, attr->type, attr->config, !attr->exclude_user);
  print_bytes("raw", s->raw_data, s->raw_size);
  for (__u64 i = 0; i < s->raw_callchain_nr; i++) printf(" <%llx", s->raw_callchain[i]);
  for (__u64 i = 0; i < s->brstack_nr; i++) printf(" %llx>%llx", s->brstack[i].from, s->brstack[i].to);
  putchar('\n');
  print_location("ip", perf_dlfilter_fns.resolve_ip(context));
  print_location("addr", perf_dlfilter_fns.resolve_addr(context));
  return 0;
}

int filter_event(void* data, const struct perf_dlfilter_sample* s, void* context) {
  struct perf_dlfilter_al next = {.size = sizeof next};
  if (s->ip != 0 && perf_dlfilter_fns.resolve_address(context, s->ip + 1, &next) == 0) {
    print_location("next", &next);
  }
  __u32 size;
  const __u8* instruction = perf_dlfilter_fns.insn(context, &size);
  print_bytes(" insn", instruction, size);
  char code[2];
  print_bytes("code", code, perf_dlfilter_fns.object_code(context, s->ip, code, sizeof code));
  puts("");
  fflush(stdout);
  return ++*(int*)data % 2;
}

int stop(void* data, void* context) {
  printf("stop after %d\n", *(int*)data);
  return 0;
}

const char* filter_description(const char** at_length) {
  *at_length = "One line.\nAnother.";
  return "Asks about everything";
}

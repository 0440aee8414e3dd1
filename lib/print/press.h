#pragma once

#include <deque>
#include <future>
#include <memory>

#include "base/pool.h"
#include "base/workers.h"
#include "print/page.h"

namespace ptscript::print {

// Takes the output in order, has workers format it page by page, and writes the pages in order. Only a few
// are under way at a time, so a slow reader holds everything back. For the thread that owns `workers`.
class Press {
 public:
  Press(Workers& workers, const std::vector<Layout>& layouts, const samples::Synthesizer* synthesizer,
        const samples::Selection& selection);
  Press(const Press&) = delete;
  Press& operator=(const Press&) = delete;
  ~Press();

  // It leaves out those of threads that are not selected.
  void add(samples::Runs runs);
  void add(samples::Units units);
  // `flow` is the one that the sample was made from, or null.
  void add(const samples::Sample& sample, const samples::Flow* flow);
  void add(std::string_view text);
  void add(Page::Task task, size_t lines);
  // While it is off, what is added is dropped.
  void set_printing(bool printing) { printing_ = printing; }
  // Returns once all of it is written.
  void flush();

 private:
  struct Job {
    size_t lines = 0;
    std::shared_ptr<TextBuffer> text;
    std::future<void> done;
  };

  void add_selected(samples::Runs runs, unsigned density);
  void keep(const samples::Flow& flow);
  void turn_if_full();
  void turn_page();
  void write_oldest();

  Workers& workers_;
  const std::vector<Layout>& layouts_;
  const samples::Synthesizer* synthesizer_;
  const samples::Selection& selection_;
  std::vector<std::unique_ptr<Printer>> printers_;
  Pool<Page> pages_;
  Pool<TextBuffer> buffers_;
  std::shared_ptr<Page> page_ = pages_.take();
  std::vector<const samples::Flow*> kept_;  // by stream: the last that the page holds
  size_t kept_steps_ = 0;
  samples::ByContext<bool> is_selected_;
  std::vector<samples::Run> selected_;
  size_t page_lines_;
  size_t full_page_lines_;
  bool printing_ = true;
  std::deque<Job> jobs_;
};

}  // namespace ptscript::print

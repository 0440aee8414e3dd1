#include "print/press.h"

#include <algorithm>

namespace ptscript::print {
namespace {

// The first pages are short, so that the first lines come at once.
constexpr size_t kFirstPageLines = 16;
constexpr size_t kPageLines = 4096;
constexpr size_t kPagesPerWorker = 3;
// When few samples are selected, a page must still not hold on to the whole trace.
constexpr size_t kMaxKeptSteps = 1 << 18;
// However few steps a batch has, it holds a mapping, and a process may have only 65,530 of those.
constexpr size_t kLeastKeptSteps = 1 << 12;

}  // namespace

Press::Press(Workers& workers, const std::vector<Layout>& layouts, const samples::Synthesizer* synthesizer,
             const samples::Selection& selection)
    : workers_(workers),
      layouts_(layouts),
      synthesizer_(synthesizer),
      selection_(selection),
      printers_(workers.count()),
      page_lines_(kFirstPageLines),
      full_page_lines_(kPageLines) {}

Press::~Press() {
  for (const Job& job : jobs_) {
    if (job.done.valid()) workers_.wait(job.done);
  }
}

inline void Press::keep(const samples::Flow& flow) {
  if (flow.stream >= kept_.size()) kept_.resize(flow.stream + 1);
  const samples::Flow* earlier = kept_[flow.stream];
  if (earlier == &flow) [[likely]]
    return;
  kept_[flow.stream] = &flow;
  page_->keep(flow.shared_from_this());
  if (earlier != nullptr) kept_steps_ += std::max(earlier->batch->steps.size(), kLeastKeptSteps);
}

void Press::add(samples::Runs runs) {
  if (!printing_) return;
  if (selection_.judges_contexts()) {
    selected_.clear();
    std::ranges::copy_if(runs, std::back_inserter(selected_), [&](const samples::Run& run) {
      return is_selected_.of(run, [&] { return selection_.allows(*run.context); });
    });
    runs = selected_;
  }
  add_selected(runs, synthesizer_->density(selection_.judges_places()));
}

void Press::add_selected(samples::Runs runs, unsigned density) {
  while (!runs.empty()) {
    // Whole runs, as long as they fit.
    const size_t room = (page_lines_ - page_->lines()) * 16;
    size_t count = 0, weight = 0;
    for (; count != runs.size(); count++) {
      const size_t more = Page::weight_of(runs[count], density);
      if (weight + more >= room) break;
      weight += more;
      keep(*runs[count].flow);
    }
    page_->add(runs.first(count), weight);
    turn_if_full();
    if (count == runs.size()) return;

    samples::Run part = runs[count];
    for (const uint32_t end = part.end; part.begin != end; part.begin = part.end) {
      part.end = std::min<size_t>(end, part.begin + (page_lines_ - page_->lines()) * 16 / density + 1);
      keep(*part.flow);
      page_->add({&part, 1}, Page::weight_of(part, density));
      turn_if_full();
    }
    runs = runs.subspan(count + 1);
  }
}

void Press::add(samples::Units units) {
  const unsigned density = synthesizer_->density_of_chosen();
  while (printing_ && !units.empty()) {
    const size_t room = (page_lines_ - page_->lines()) * 16;
    size_t count = 0, weight = 0;
    for (; count != units.size() && weight < room; count++) {
      weight += density + Page::weight_of_indent(units[count].indent.width);
      keep(*units[count].flow);
    }
    page_->add(units.first(count), weight);
    turn_if_full();
    units = units.subspan(count);
  }
}

void Press::add(const samples::Sample& sample, const samples::Flow* flow) {
  if (!printing_) return;
  if (flow != nullptr && sample.event != nullptr) keep(*flow);
  page_->add(sample);
  turn_if_full();
}

void Press::add(std::string_view text) {
  if (!printing_) return;
  page_->add(text);
  turn_if_full();
}

void Press::add(Page::Task task, size_t lines) {
  if (!printing_) return;
  page_->add(std::move(task), lines);
  turn_if_full();
}

void Press::turn_if_full() {
  if (page_->lines() >= page_lines_ || kept_steps_ >= kMaxKeptSteps) turn_page();
}

void Press::turn_page() {
  Job& job = jobs_.emplace_back();
  job.lines = page_->lines();
  job.done = workers_.start(Workers::Taker::kOwner, [this, &job, page = std::exchange(page_, pages_.take())] {
    std::unique_ptr<Printer>& printer = printers_[Workers::current()];
    if (!printer) printer = std::make_unique<Printer>(layouts_);
    job.text = buffers_.take();
    page->format(*job.text, *printer, synthesizer_, selection_);
  });
  std::ranges::fill(kept_, nullptr);
  kept_steps_ = 0;
  const size_t allowed =
      workers_.count() == 1 || page_lines_ == kFirstPageLines ? 0 : kPagesPerWorker * workers_.count();
  page_lines_ = std::min(4 * page_lines_, full_page_lines_);
  while (jobs_.size() > allowed || (!jobs_.empty() && jobs_.front().done.wait_for(std::chrono::seconds(0)) ==
                                                          std::future_status::ready)) {
    write_oldest();
  }
}

void Press::write_oldest() {
  Job& job = jobs_.front();
  workers_.wait(job.done);
  job.done.get();
  if (const size_t size = job.text->text().size(); job.lines >= kPageLines && size != 0)
    full_page_lines_ = std::clamp(best_flush_size() * job.lines / size, kPageLines, 4 * kPageLines);
  job.text->flush();
  jobs_.pop_front();
}

void Press::flush() {
  if (!page_->empty()) turn_page();
  while (!jobs_.empty()) write_oldest();
}

}  // namespace ptscript::print

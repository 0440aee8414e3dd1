# Each page is the Markdown file NAME.SECTION.md.
pages = [
  'ptscript.1',
  'ptscript-archive.1',
  'ptscript-baseline-tutorial.7',
  'ptscript-baseline.1',
  'ptscript-baseline.5',
  'ptscript-binaries.7',
  'ptscript-calls.1',
  'ptscript-decode-log.5',
  'ptscript-differences.7',
  'ptscript-dlfilter.7',
  'ptscript-errata.7',
  'ptscript-info.1',
  'ptscript-latency-tutorial.7',
  'ptscript-perf.1',
  'ptscript-profile.1',
  'ptscript-samples.7',
  'ptscript-speed.7',
  'ptscript-stacks.7',
  'ptscript-timeline.1',
]

lowdown = find_program('lowdown', required: false, disabler: true)
manual = []
foreach page : pages
  name = page.split('.')[0]
  section = page.split('.')[1]
  manual += custom_target(
    input: page + '.md',
    output: page,
    command: [
      lowdown,
      '-s',
      '-Tman',
      '--out-no-smarty',
      '-mtitle=' + name.to_upper(),
      '-msection=' + section,
      '-msource=ptscript ' + meson.project_version(),
      '-o',
      '@OUTPUT@',
      '@INPUT@',
    ],
    install: true,
    install_dir: get_option('mandir') / 'man' + section,
  )
endforeach
alias_target('manual', manual)

# Each page is the Markdown file NAME.SECTION.md.
pages = ['ptscript-binaries.7']

lowdown = find_program('lowdown', required: false, disabler: true)
foreach page : pages
  name = page.split('.')[0]
  section = page.split('.')[1]
  custom_target(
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

report_uses = [samples]
report = declare_dependency(
  link_with: static_library(
    'report',
    'archive.cc',
    'info.cc',
    dependencies: report_uses,
  ),
  dependencies: report_uses,
)

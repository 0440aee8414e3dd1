calls_uses = [trace]
calls = declare_dependency(
  link_with: static_library(
    'calls',
    'roles.cc',
    'stack.cc',
    dependencies: calls_uses,
  ),
  dependencies: calls_uses,
)

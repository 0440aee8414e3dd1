install_data(
  'ptscript.bash',
  rename: 'ptscript',
  install_dir: get_option('datadir') / 'bash-completion/completions',
)
install_data('_ptscript', install_dir: get_option('datadir') / 'zsh/site-functions')

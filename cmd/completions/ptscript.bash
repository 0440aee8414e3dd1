# Completion for ptscript, which itself knows its commands, options, fields and --itrace letters.

_ptscript() {
  local line=${COMP_LINE:0:COMP_POINT} words command=() candidate
  # COMP_WORDS is broken at = and :, so the words are taken from the line.
  read -ra words <<<"$line"
  [[ $line != *[[:space:]] ]] || words+=('')
  local current=${words[-1]} previous=''
  if ((${#words[@]} > 2)); then
    previous=${words[-2]}
    [[ ${words[1]} == -* ]] || command=("${words[1]}")
  fi
  # Bash replaces only the part after the last break.
  local kept=${current%"$2"}
  COMPREPLY=()
  while IFS=$'\t' read -r candidate _; do
    COMPREPLY+=("${candidate#"$kept"}")
  done < <("$1" "${command[@]}" --complete "$previous" "$current" 2>/dev/null)
  # A list of fields or letters may go on.
  if ((${#COMPREPLY[@]})) && [[ $current == *=* || $current == -F* || $previous == -F || $previous == --fields ]]; then
    compopt -o nospace 2>/dev/null
  fi
  return 0
}

complete -o default -F _ptscript ptscript

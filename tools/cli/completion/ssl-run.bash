# shellcheck shell=bash
# Completion of ssl-run for bash. The program reads the line, and gives its answers quoted.
_ssl_run() {
  mapfile -t COMPREPLY < <("${1/#\~\//$HOME/}" __complete bash "${COMP_LINE:0:COMP_POINT}" "$2" 2>/dev/null)
  if [[ ${COMPREPLY[0]-} == *[/=.] ]]; then compopt -o nospace; fi
  # Variables are the shell's to complete.
  if [[ ${#COMPREPLY[@]} == 0 && $2 == *'$'* ]]; then compopt -o bashdefault -o default; fi
}
complete -F _ssl_run ssl-run

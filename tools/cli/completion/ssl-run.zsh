#compdef ssl-run
# Completion of ssl-run for zsh. The program gives what may follow the word's last / = or comma.
_ssl-run() {
  local program=${(Q)words[1]}
  local -a found
  found=(${(f)"$("${program/#\~\//$HOME/}" __complete zsh "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)"})
  (( $#found )) || return
  compset -P '*[/=,]'
  compadd -S '' -- ${(M)found:#*[/=.]}
  compadd -- ${found:#*[/=.]}
  return 0
}
if [[ $funcstack[1] == _ssl-run ]]; then _ssl-run; else compdef _ssl-run ssl-run; fi

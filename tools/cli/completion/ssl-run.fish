# Completion of ssl-run for fish.
function __ssl_run_complete
    set -l words (commandline --tokenize --cut-at-cursor --current-process)
    set -l word (commandline --cut-at-cursor --current-token | string unescape)
    set -l program (string replace --regex '^~/' "$HOME/" -- $words[1])
    type --query $program; and $program __complete fish $words[2..] "$word" 2>/dev/null
end
complete --command ssl-run --no-files --arguments '(__ssl_run_complete)'

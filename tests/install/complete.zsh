#!/usr/bin/env zsh
# Usage: complete.zsh FUNCTION_DIRECTORY LINE
# Prints what zsh would offer at the end of the line. It completes only on a terminal.

cat >.zshrc <<END
fpath=($1 \$fpath)
autoload compinit && compinit -u
compadd() {
    local -a matches
    (( \${@[(I)-[ODA]]} )) || builtin compadd -O matches "\$@"
    (( \$#matches )) && print -rl -- \$matches >>offered
    builtin compadd "\$@"
}
comppostfuncs=(exit)
END
: >offered

zmodload zsh/zpty
zpty shell "ZDOTDIR=$PWD TERM=vt100 zsh -d -i"
zpty -w -n shell "$2"$'\t'
zpty -r shell >/dev/null
cat offered

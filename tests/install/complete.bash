#!/bin/bash
# Usage: complete.bash COMPLETION_FILE LINE
# Prints what bash would offer at the end of the line.

# shellcheck source=/dev/null
. /usr/share/bash-completion/bash_completion && . "$1"

# Readline also breaks words at an equals sign.
read -ra COMP_WORDS <<<"${2//=/ = }"
[[ $2 != *' ' ]] || COMP_WORDS+=('')
COMP_LINE=$2 COMP_POINT=${#2} COMP_CWORD=$((${#COMP_WORDS[@]} - 1))

# It works only under readline.
compopt() { :; }

_gputhrottle gputhrottle
printf '%s\n' "${COMPREPLY[@]}"

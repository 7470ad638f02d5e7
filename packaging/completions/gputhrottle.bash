# Bash completion for gputhrottle. Commands and flags come from its --help, so they cannot drift.
# shellcheck shell=bash

_gputhrottle() {
    local cur prev words cword help choices i
    _init_completion -n = || return

    if ((cword == 1)); then
        help=$("$1" --help)
        choices=$(sed -n 's/^  \([a-z]\+\)  .*/\1/p' <<<"$help")
    else
        help=$("$1" "${words[1]}" --help 2>/dev/null) || return
    fi

    # The first word after `run` that is neither a flag nor a flag's value starts the program.
    for ((i = 2; i <= cword; i++)); do
        if [[ ${words[1]} == run && ${words[i]} != -* ]]; then
            local COMP_WORDS=("${words[@]}") COMP_CWORD=$cword
            _command_offset "$i"
            return
        fi
        if [[ $help =~ \ "${words[i]}"(,\ --[a-z-]+)?= ]] && ((i < cword)); then
            ((++i < cword)) || return 0
        fi
    done

    if [[ $cur == -* ]]; then
        choices=$(sed -n 's/^  \(-.,\|   \) \(--[a-z-]\+\).*/\2/p' <<<"$help")
    elif [[ $help == *'...] TARGET'* && $prev == "${words[1]}" ]]; then
        choices=$("$1" status --prometheus | grep -oP '\b(pid|group)="\K[\w.-]+' | sort -u)
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$cur")
}

complete -F _gputhrottle gputhrottle

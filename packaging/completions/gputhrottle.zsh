#compdef gputhrottle
# Commands and flags come from gputhrottle's --help, so they cannot drift.

local program=$words[1]
local -a choices

if (( CURRENT == 2 )); then
    choices=(${(f)"$($program --help | sed -n 's/^  \([a-z]\+\)  \+/\1:/p')"})
    _arguments '(-)--help[list the commands]' '(-)--version[print the version]' \
        '1:command:{_describe command choices}'
    return
fi

local help=$($program $words[2] --help 2>/dev/null)
choices=(${(f)"$(sed -n -e 's/^  \(-[a-z]\), --[a-z-]\+=\([A-Z]\+\).*/\1+:\2: /p' <<<$help)"}
    ${(f)"$(sed -n -e 's/^  .\{4\}\(--[a-z-]\+\)=\([A-Z]\+\) \+\(.*\)/\1=[\3]:\2: /p' \
        -e 's/^  .\{4\}\(--[a-z-]\+\)  \+\(.*\)/\1[\2]/p' <<<$help)"})

if [[ $words[2] == run ]]; then
    choices+=('(-)1:program:_command_names -e' '*::argument:_normal')
elif [[ $help == *'...] TARGET'* ]]; then
    choices+=('1:target:_pids')
fi

shift words
(( CURRENT-- ))
_arguments -S $choices

# shellcheck shell=bash
# Completion for corewind. It reads --help each time, so it knows what the installed program does.

# _corewind_values COMMAND OPTION, with its help on stdin. That of an option which takes a NAME ends
# "A, B or C", and then perhaps "; COMMAND also takes D".
_corewind_values() {
    grep -E -- '^  (-., |    )--[a-z-]+ NAME ' | grep -F -e " $2 NAME " -e "  $2, " |
        sed -E "s/.*(NAME +|: )//; s/; $1 also takes / /; s/;.*//; s/\([^)]*\)|,| or / /g"
}

_corewind() {
    local program=${1/#\~\//$HOME/} word=$2 previous=$3 help words=
    COMPREPLY=()
    if ((COMP_CWORD == 1)) || [[ ${COMP_WORDS[1]} == help ]]; then
        words=$("$program" --help | sed -nE 's/^  ([a-z]+) .*/\1/p')
        [[ $word != -* ]] || words="--help --version"
    elif [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " != *" -- "* ]]; then
        help=$("$program" help "${COMP_WORDS[1]}" 2>/dev/null) || return 0
        if [[ $word == -* ]]; then
            words=$(sed -nE 's/^  (-., |    )(--[a-z-]+).*/\2/p' <<<"$help")
        elif [[ $previous == "${COMP_WORDS[1]}" ]]; then
            words=$(sed -nE 's/^  ([a-z]+)  .*/\1/p' <<<"$help")
        elif [[ $previous == -* ]]; then
            words=$(_corewind_values "${COMP_WORDS[1]}" "$previous" <<<"$help")
        fi
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _corewind corewind

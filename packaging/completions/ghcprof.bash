# shellcheck shell=bash
# Commands and options are read from ghcprof's own --help.

_ghcprof() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} command=${COMP_WORDS[1]} words='' i
    for ((i = 2; i < COMP_CWORD; i++)); do
        if [ "${COMP_WORDS[i]}" = -- ]; then
            declare -F _command_offset >/dev/null && _command_offset $((i + 1))
            return
        fi
    done
    if ((COMP_CWORD == 1)); then
        words="--help --version $("$1" --help | sed -n 's/^  \([a-z]\+\) .*/\1/p')"
    else
        case $command:$previous in
        *:-p | *:--pid) words=$(cd /proc && echo [0-9]*) ;;
        stat:-e | stat:-f | stat:--format) ;;
        report:-e | report:--event | diff:-e | diff:--event) words='cpu alloc wall calls live pause' ;;
        *:-e | *:--event) words='cpu alloc wall pause' ;;
        dump:-f | dump:--format | symbols:-f | symbols:--format) words='text json' ;;
        diff:-f | diff:--format) words='text json svg html' ;;
        *:-f | *:--format) words='summary top tree folded svg html speedscope trace pprof json' ;;
        top:--by) words='function module package label owner' ;;
        *:--by) words='function owner line module package closure compiled-package compiled-module phase declaration compiled-line family' ;;
        *:--split) words='pid thread os-thread label capability owner compiled-package compiled-module phase declaration compiled-line family' ;;
        *:--gc) words='apart caller' ;;
        *) [[ $current == -* ]] && words=$("$1" "$command" --usage 2>/dev/null | grep -o -- '\[--[a-z-]*' | tr -d '[') ;;
        esac
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _ghcprof ghcprof

# shellcheck shell=bash
# Bash completion of InfiniCCL's commands, installed once under each one's name. Flags come from
# --help. Where nothing is offered, bash offers file names.

_iccl_command() { # COMMAND WORD PREVIOUS
    local command=${1/#\~\//$HOME/} word=$2 previous=$3 words=''
    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
    case ${command##*/}:$previous:$word in
    icclrun:--launcher:*) words='slurm ompi mpich none' ;;
    *:*:-*) words=$("$command" --help 2>/dev/null | grep -oE -- '--[a-z][a-z0-9_-]*' | sort -u) ;;
    iccl-bench:"$1":*)
        words=$("$command" --help 2>/dev/null |
            sed -nE -e 's/.*iccl-bench ([a-z]+) .*/\1/p' -e '/^Collectives:/,/^$/{s/.*://;s/,//gp}' |
            sort -u)
        ;;
    iccl-status:*) words=$(squeue --me -h -t running -o %A 2>/dev/null) ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _iccl_command "${BASH_SOURCE[0]##*/}"

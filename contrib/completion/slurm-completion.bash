# shellcheck shell=bash
# Adds the --iccl options to the completion of srun, sbatch and salloc. Every other word goes to
# the completion that they had. Source this file after bash-completion.

declare -gA _iccl_slurm_own

# A line for each of the plugin's options, with the help that Slurm wraps joined again.
_iccl_slurm_help() { # COMMAND
    "$1" --help 2>/dev/null | awk '
        /^ +--iccl/ { ours = 1; $1 = $1; printf "\n%s", $0; next }
        /^ *(-|$)/ { ours = 0 }
        ours { $1 = $1; printf " %s", $0 }'
}

_iccl_slurm() { # COMMAND WORD PREVIOUS
    local typed=${COMP_LINE:0:COMP_POINT} help words='' listed=''
    typed=${typed##*[[:space:]]}
    if [[ $typed != --ic* ]]; then
        "${_iccl_slurm_own[${1##*/}]}" "$@"
        return
    fi
    help=$(_iccl_slurm_help "$1")
    if [[ $typed != *=* ]]; then
        words=$(grep -oE -- '^--iccl[a-z-]*=?' <<<"$help")
    elif [[ $typed != *:* && $(grep -F -- "${typed%%=*}=" <<<"$help") =~ :\ (([^ ]+,\ )+[^ ]+)$ ]]; then
        words=$(sed -E 's/:[^ ]*/:/g; s/,//g' <<<"${BASH_REMATCH[1]}") # abs:E gives abs:
        [[ $typed == *,* && $help == *"${typed%%=*}=LIST "* ]] && listed=${typed#*=} listed=${listed%,*},
    else
        compopt -o default 2>/dev/null
    fi
    mapfile -t COMPREPLY < <(compgen -P "$listed" -W "$words" -- "${typed#*="$listed"}")
    [[ ${COMPREPLY[*]} != *[=:] ]] || compopt -o nospace 2>/dev/null
    return 0
}

# Slurm's file registers all its commands, so it is loaded for all three before any is wrapped.
_iccl_slurm_wrap() {
    local command spec
    for command in srun sbatch salloc; do
        complete -p "$command" &>/dev/null || _completion_loader "$command" || :
    done
    for command in srun sbatch salloc; do
        spec=$(complete -p "$command" 2>/dev/null)
        [[ $spec =~ -F\ ([^ ]+) && ${BASH_REMATCH[1]} != _iccl_slurm ]] || continue
        _iccl_slurm_own[$command]=${BASH_REMATCH[1]}
        eval "${spec/"${BASH_REMATCH[0]}"/-F _iccl_slurm}"
    done
}

_iccl_slurm_wrap
unset -f _iccl_slurm_wrap

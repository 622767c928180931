# Written by `bulkhead completion`, for bash and zsh.
if [ -n "${ZSH_VERSION-}" ]; then
    autoload -Uz compinit bashcompinit
    command -v compdef >/dev/null || compinit
    bashcompinit
fi

_bulkhead_choices() {
    case $1 in
{% for command, words in choices %}        "{{ command }}") echo "{{ words|join:" " }}" ;;
{% endfor %}        *) return 1 ;;
    esac
}

_bulkhead() {
    local command="" typed=${COMP_WORDS[COMP_CWORD]} index=1 longer
    if [ "${COMP_WORDS[1]}" = --as ] && [ "$COMP_CWORD" -gt 1 ]; then
        index=3
        if [ "$COMP_CWORD" = 2 ]; then COMPREPLY=(agent); return; fi
    fi
    while [ "$index" -lt "$COMP_CWORD" ]; do
        longer=${command:+$command }${COMP_WORDS[index]}
        _bulkhead_choices "$longer" >/dev/null || break
        command=$longer index=$((index + 1))
    done
    # Options are offered only after a dash, so that the shell offers files otherwise.
    local filter="-*"
    case $typed in -*) filter="" ;; esac
    COMPREPLY=($(compgen -W "$(_bulkhead_choices "$command")" -X "$filter" -- "$typed"))
}

complete -o default -F _bulkhead bulkhead

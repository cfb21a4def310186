# build_nccl_program FILE cuda|hip ARGUMENT...: the arguments name the runtime and NCCL, to link.
build_nccl_program() {
    local sources=${BASH_SOURCE[0]%/*}
    "${CC:-cc}" -O1 -pthread "-DRUNTIME=$2" -I"$sources/../../.." "$sources"/*.c "${@:3}" -lm -o "$1"
}

# build_on_standin FILE nvidia|amd [ARGUMENT...]
build_on_standin() {
    local libraries=("$(standin_root "$2")"/lib*/*.so.*) runtime=cuda
    [[ $2 == nvidia ]] || runtime=hip
    build_nccl_program "$1" "$runtime" "${@:3}" "${libraries[@]}" "-Wl,-rpath,${libraries[0]%/*}"
}

# HPC Challenge: Linpack, a transpose, an FFT, random access, and latency and bandwidth.
# shellcheck disable=SC2034 # see ./application

program=(hpcc)
outputs=(hpccoutf.txt)

# One matrix of that order, in blocks of 80, on 1 x 2 ranks.
prepare() {
    local -A order=([short]=200 [long]=600)
    printf '%s\n' HPLinpack '' HPL.out 8 1 "${order[$1]}" 1 80 0 1 1 2 16.0 1 2 1 4 1 2 1 1 1 1 1 1 2 64 \
        0 0 1 8 '#####' 0 1200 0 40 >hpccinf.txt
}

# The FFT's input is seeded by the clock, so its error can only be bounded.
digits() {
    grep -x Success=1 hpccoutf.txt
    if grep -E 'FAILED|\(failed\)|Errors=[1-9]|with error [1-9]' hpccoutf.txt >&2; then return 1; fi
    awk -F= '$1 == "MPIFFT_maxErr" && $2 >= 0 && $2 < 1e-12 { good = 1 } END { exit !good }' hpccoutf.txt
    grep -E '^(HPL_[RAXB]norm.|PTRANS_residual|MPIRandomAccess_(LCG_)?Errors)=' hpccoutf.txt
}

result() { awk -F= '$1 == "HPL_Xnorm1" { print $2, "norm of the solution" }' hpccoutf.txt; }

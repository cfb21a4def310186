# Quantum ESPRESSO: the ground state of silicon, with a pseudopotential that its ld1.x makes.
# shellcheck disable=SC2034,SC2154 # see ./application

program=(pw.x -input silicon.pw)
outputs=(silicon.xml)

prepare() {
    local -A cutoff=([short]=8 [long]=20)
    sed "s/@CUTOFF@/${cutoff[$1]}/" "$inputs/silicon.pw" >silicon.pw
    timeout 60 ld1.x <"$inputs/silicon.ld1" &>prepare.log || { cat prepare.log >&2 && return 1; }
}

digits() {
    grep -q '<convergence_achieved>true' silicon.xml
    sed -n '/<output>/,/<\/output>/p' silicon.xml
}

result() { awk -F '[<>]' '$2 == "etot" { print $3, "total energy" }' silicon.xml; }

# LAMMPS: a molten salt, which it saves and reads back half way.
# shellcheck disable=SC2034,SC2154 # see ./application

program=(lmp -in salt.lammps -log none -nocite)
outputs=(salt.restart salt.dump)

prepare() {
    local -A steps=([short]=2 [long]=20)
    sed "s/@STEPS@/${steps[$1]}/" "$inputs/salt.lammps" >salt.lammps
}

digits() { grep '^energy ' run.log && cat salt.dump; }
result() { awk '$1 == "energy" { print $2, "potential energy" }' run.log; }

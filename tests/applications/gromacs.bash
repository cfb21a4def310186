# GROMACS: a box of water.
# shellcheck disable=SC2034,SC2154 # see ./application

# Without -reprod it balances its load and plans its FFTs by the clock.
program=(gmx_mpi -quiet -nobackup mdrun -reprod -ntomp 1 -pin off -deffnm water)
outputs=(water.{cpt,edr,gro,log,trr})

prepare() {
    local -A steps=([short]=40 [long]=500)
    cp "$inputs/water.top" .
    sed "s/@STEPS@/${steps[$1]}/" "$inputs/water.mdp" >water.mdp
    {
        gmx -nobackup solvate -cs spc216.gro -box 3.724 -p water.top -o start.gro &&
            gmx -nobackup grompp -f water.mdp -c start.gro -p water.top -o water.tpr
    } &>prepare.log || { cat prepare.log >&2 && return 1; }
}

digits() { cksum water.{edr,trr,gro}; }

result() {
    gmx -nobackup energy -dp -f water.edr -o energy.xvg <<<Potential &>energy.log
    awk 'END { print $2, "potential energy" }' energy.xvg
}

#!/bin/bash
#PBS -N rankline
#PBS -l select=1:ncpus=2:mpiprocs=2
#PBS -l walltime=00:30:00
#PBS -j oe
#PBS -V

cd "$PBS_O_WORKDIR" || exit
# Load the program's modules here, and Rankline's.
program=(./app)

# 1234[5].server becomes run-1234_5.
name=run-$(echo "${PBS_JOBID%%.*}" | tr '[' _ | tr -d ']')
# A job that is rerun keeps its id.
while [ -e "$name.rankline" ]; do name+=-again; done

# The other nodes may not have this PATH.
rankline=$(command -v rankline || echo rankline)
mpiexec -n "$(wc -l < "$PBS_NODEFILE")" "$rankline" record --sample -o "$name.rankline" -- "${program[@]}"
status=$?

# These also run when the program has failed. The job's status stays the program's.
rankline report "$name.rankline"
rankline convert "$name.rankline" "$name-otf2" --to otf2
exit $status

#!/bin/bash
#SBATCH --job-name=rankline
#SBATCH --ntasks=2
#SBATCH --time=00:30:00

# Load the program's modules here, and Rankline's.
program=(./app)

name=run-${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}
# A job that is requeued keeps its id.
while [ -e "$name.rankline" ]; do name+=-again; done

srun rankline record --sample -o "$name.rankline" -- "${program[@]}"
status=$?

# These also run when the program has failed. The job's status stays the program's.
rankline report "$name.rankline"
rankline convert "$name.rankline" "$name-otf2" --to otf2
exit $status

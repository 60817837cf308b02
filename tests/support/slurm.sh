#!/usr/bin/env bash
# Runs a command beside a one-node Slurm of its own, which listens on a private loopback and ends with the command.
# Usage, as root: tests/support/slurm.sh COMMAND...
set -euo pipefail
[ $$ = 1 ] || exec unshare --net --uts --pid --fork --kill-child --mount-proc "$0" "$@"

hostname localhost
ip link set lo up
# glibc resolves no name while 127.0.0.1 is the only address.
ip address add 127.0.0.2/8 dev lo
mount -t tmpfs -o mode=755 tmpfs /run
state=/run/slurm
mkdir $state

export SLURM_CONF=$state/slurm.conf
cat > $SLURM_CONF << END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$state/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
# PMIx fails on the folder of an earlier job with the same id.
TmpFS=$state
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MpiDefault=pmix
FirstJobId=4100
# The node claims more cores than this machine may have.
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8
PartitionName=all Nodes=ALL Default=YES
END

mungekey --create --keyfile $state/munge.key
munged --key-file $state/munge.key --socket $state/munge.socket --pid-file $state/munge.pid \
    --log-file $state/munge.log --seed-file $state/munge.seed
slurmctld -D &> $state/controller.log &
slurmd -D &> $state/node.log &
until [ "$(sinfo --noheader --format %t 2> /dev/null)" = idle ]; do
    [ $SECONDS -lt 60 ] || { tail $state/*.log >&2; exit 1; }
    sleep 0.1
done
# Not `exec`: the first process of a namespace has to reap the daemons' orphans.
"$@"

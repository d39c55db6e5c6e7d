#!/usr/bin/env bash
# Run a command beside a Slurm of its own, with one node of 4 CPUs. Namespaces hide it from the
# network and end it with the command. Needs root, iproute2, munge, slurmctld, slurmd and slurm-client.
#   scripts/one_node_slurm.sh srun -n 2 hostname
set -euo pipefail

if [ "${1:-}" != --inside ]; then
    state=$(mktemp -d)
    trap 'rm -rf "$state"' EXIT
    unshare --net --uts --pid --mount-proc --kill-child bash "$0" --inside "$state" "$@"
    exit
fi
state=$2
shift 2
hostname localhost
ip link set lo up
ip address add 10.77.0.1/32 dev lo # Slurm resolves no name on a host that has only 127.0.0.1

export SLURM_CONF=$state/slurm.conf
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=localhost
# A job that is queued again waits until its credential has expired.
AuthInfo=socket=$state/munge,cred_expire=5
StateSaveLocation=$state
SlurmdSpoolDir=$state/spool
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
SlurmctldLogFile=$state/slurmctld.log
SlurmdLogFile=$state/slurmd.log
TmpFS=$state
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=localhost CPUs=4
PartitionName=all Nodes=ALL Default=YES
END
mungekey --keyfile "$state/key"
munged --force --key-file "$state/key" --socket "$state/munge" --pid-file "$state/munged.pid" \
    --log-file "$state/munged.log" --seed-file "$state/seed" 2>/dev/null
slurmctld
slurmd
timeout 60 bash -c 'until [ "$(sinfo -h -o %t)" = idle ]; do sleep 0.2; done' ||
    { tail "$state"/*.log >&2 && exit 1; }
"$@"

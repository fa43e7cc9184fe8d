#!/bin/sh
# slurm_cluster.sh FOLDER COMMAND...: run COMMAND beside a SLURM of two nodes that declare two
# GPUs each. Start it in namespaces of its own, where it can reach nothing and all dies with it:
#   unshare --net --uts --pid --mount-proc --kill-child
set -eu
[ $$ = 1 ] || { echo "not in namespaces of its own" >&2; exit 1; }
home=$1
shift
ip link set lo up
ip address add 127.0.0.2/8 dev lo # name look-ups want an address besides 127.0.0.1
hostname localhost
echo "127.0.0.1 localhost one two" >"$home/hosts"
mount --bind "$home/hosts" /etc/hosts

head -c 1024 /dev/urandom >"$home/munge.key"
chmod 600 "$home/munge.key"
munged --force --key-file="$home/munge.key" --socket="$home/munge" --pid-file="$home/munge.pid" \
    --log-file="$home/munge.log" --seed-file="$home/munge.seed"

export SLURM_CONF="$home/slurm.conf"
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=localhost
AuthInfo=socket=$home/munge
StateSaveLocation=$home/state
SlurmctldPidFile=$home/controller.pid
SlurmctldLogFile=$home/controller.log
SlurmdSpoolDir=$home/spool-%n
SlurmdPidFile=$home/%n.pid
SlurmdLogFile=$home/%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
KillWait=2
GresTypes=gpu
NodeName=one NodeHostname=localhost Port=17001 CPUs=16 Gres=gpu:2
NodeName=two NodeHostname=localhost Port=17002 CPUs=16 Gres=gpu:2
PartitionName=single Nodes=one Default=YES PriorityTier=1
PartitionName=both Nodes=one,two PriorityTier=1
PartitionName=urgent Nodes=one PriorityTier=2
CONF
cat >"$home/gres.conf" <<CONF
Name=gpu File=/dev/null
Name=gpu File=/dev/zero
CONF
slurmctld
slurmd -N one
slurmd -N two
"$@"

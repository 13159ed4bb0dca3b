#!/usr/bin/env bash
# Run a command beside a one-node SLURM, which is stopped afterwards: local-slurm.sh COMMAND...
# Needs root and Debian's packages:
#   apt-get install --no-install-recommends slurmctld slurmd slurm-client munge iproute2
#
# Daemons and clients share a private network namespace whose only interface is loopback, so no
# port can be reached from outside.
set -euo pipefail

DIR=${LOCAL_SLURM_DIR:-/tmp/chomp-slurm}  # keep short: it holds Unix sockets
NETNS=${LOCAL_SLURM_NETNS:-chomp-slurm}
export SLURM_CONF=$DIR/slurm.conf

inside() { nsenter --net="/run/netns/$NETNS" "$@"; }

spawn() {  # spawn NAME COMMAND...: run in the background and record the pid
    local name=$1
    shift
    nsenter --net="/run/netns/$NETNS" "$@" </dev/null >"$DIR/$name.log" 2>&1 &
    echo $! >"$DIR/pids/$name"
}

await() {  # await NAME COMMAND...: retry the command for about a minute
    local name=$1
    shift
    for _ in $(seq 120); do
        "$@" >/dev/null 2>&1 && return
        sleep 0.5
    done
    echo "$name did not come up; see $DIR/$name.log" >&2
    exit 1
}

alive() { [[ $(ps -o stat= -p "$1") == [^Z]* ]]; }
node_idle() { [[ $(inside sinfo -h -o %t) == idle ]]; }

start() {
    if [[ -e /run/netns/$NETNS ]]; then
        echo "namespace $NETNS exists: another test is running, or was killed (ip netns delete $NETNS)" >&2
        exit 1
    fi
    local host
    host=$(hostname -s)
    rm -rf "$DIR/state" "$DIR/spool"
    mkdir -p "$DIR"/{pids,state,spool}
    ip netns add "$NETNS"
    trap stop EXIT
    inside ip link set lo up
    # SLURM resolves names with AI_ADDRCONFIG, which ignores 127.0.0.1 itself.
    inside ip address add 127.0.0.2/8 dev lo

    head -c 128 /dev/urandom | install -m 400 /dev/stdin "$DIR/munge.key"
    spawn munged munged --foreground --key-file="$DIR/munge.key" \
        --socket="$DIR/munge.sock" --pid-file="$DIR/munged.pid" --seed-file="$DIR/munge.seed"
    await munged munge -n -S "$DIR/munge.sock"

    cat >"$SLURM_CONF" <<CONF
ClusterName=local
SlurmctldHost=$host(127.0.0.1)
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser=root
AuthInfo=socket=$DIR/munge.sock
StateSaveLocation=$DIR/state
SlurmdSpoolDir=$DIR/spool
SlurmctldPidFile=$DIR/slurmctld.pid
SlurmdPidFile=$DIR/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
DefMemPerCPU=1000
MinJobAge=43200
ReturnToService=2
NodeName=$host NodeAddr=127.0.0.1 CPUs=$(nproc) RealMemory=8000
PartitionName=main Nodes=$host Default=YES MaxTime=60 State=UP
CONF
    # The jobstep plugin drops SLURM_CONF before it calls srun; this puts it back.
    install -D /dev/stdin "$DIR/bin/srun" <<SHIM
#!/bin/sh
SLURM_CONF="$SLURM_CONF" exec /usr/bin/srun "\$@"
SHIM
    spawn slurmctld slurmctld -D
    spawn slurmd slurmd -D
    await slurmd node_idle
}

stop() {
    local name pid
    if [[ -e $DIR/pids/slurmctld ]]; then
        timeout 10 nsenter --net="/run/netns/$NETNS" scancel --partition=main || true
    fi
    for name in slurmd slurmctld munged; do
        [[ -e $DIR/pids/$name ]] || continue
        pid=$(<"$DIR/pids/$name")
        # A stale pid file must not end an unrelated process.
        if [[ $(ps -o comm= -p "$pid") == "$name" ]]; then
            kill "$pid"
            for _ in $(seq 100); do alive "$pid" && sleep 0.2 || break; done
            if alive "$pid"; then kill -9 "$pid"; fi
        fi
        rm "$DIR/pids/$name"
    done
    if [[ -e /run/netns/$NETNS ]]; then ip netns delete "$NETNS"; fi
}

start
PATH=$DIR/bin:$PATH inside "$@"

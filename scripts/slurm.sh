#!/usr/bin/env bash
# A one-node Slurm for the tests, on loopback, with all its files in one folder.
#   apt-get install --no-install-recommends slurmctld slurmd slurm-client munge
#   scripts/slurm.sh start | status | stop
# `status` prints the value for SLURM_CONF, and fails unless this Slurm is up.
set -euo pipefail

dir=${VIEWGAP_SLURM_DIR:-/tmp/viewgap-slurm-$UID}
port=${VIEWGAP_SLURM_PORT:-16817}
daemons=(slurmd slurmctld munged)
PATH=$PATH:/usr/sbin
# Nothing may point these commands at another cluster.
unset "${!SLURM_@}" "${!SINFO_@}" "${!SQUEUE_@}" "${!SCANCEL_@}"
export SLURM_CONF=$dir/slurm.conf

fail() { echo "$*" >&2; exit 1; }

# Prints a daemon's process id, unless it has ended or the id has passed to another program.
pid_of() {
    local pid
    # A daemon that ends removes its file at any moment, and $(<file) would then end this script.
    [[ -O $dir ]] && pid=$(cat "$dir/$1.pid" 2>/dev/null) && [[ $pid ]] &&
        grep -qsF -- "$dir/" "/proc/$pid/cmdline" && echo "$pid"
}

up() { for name in "${daemons[@]}"; do pid_of "$name" >/dev/null || return; done; }
idle() { up && [[ $(sinfo --noheader --format=%t 2>/dev/null) == idle ]]; }
no_jobs() { [[ -z $(squeue --noheader) ]]; }
ended() { ! pid_of "$1" >/dev/null; }
await() { for _ in {1..150}; do "$@" && return; sleep 0.2; done; return 1; }

configure() {
    cat >"$SLURM_CONF" <<END
ClusterName=viewgap
SlurmctldHost=$host($address)
SlurmctldPort=$port
SlurmdPort=$((port + 1))
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$dir/munge.socket
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool
SlurmctldPidFile=$dir/slurmctld.pid
SlurmdPidFile=$dir/slurmd.pid
SlurmctldLogFile=$dir/slurmctld.log
SlurmdLogFile=$dir/slurmd.log
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
# Quick to react, and with arrays so small that a test needs two.
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
KillWait=2
MaxArraySize=4
NodeName=node NodeHostname=$host NodeAddr=$address CPUs=4 RealMemory=4096
PartitionName=test Nodes=node Default=YES
END
}

start() {
    up && return
    command -v "${daemons[@]}" sbatch | [[ $(wc -l) == 4 ]] ||
        fail "Install Debian's slurmctld, slurmd, slurm-client and munge."
    # Slurm listens either everywhere or on the address of the machine's name.
    host=$(hostname -s)
    address=$(getent ahostsv4 "$(hostname)" | awk 'NR == 1 { print $1 }')
    [[ $address == 127.* ]] || fail "$host is $address, not loopback. Change that in /etc/hosts."
    stop
    mkdir -m 755 "$dir" || fail "Set VIEWGAP_SLURM_DIR to a folder that does not exist yet."
    mkdir "$dir/state" "$dir/spool"
    configure
    (umask 077 && head -c 128 /dev/urandom >"$dir/munge.key")
    munged --socket="$dir/munge.socket" --key-file="$dir/munge.key" --origin="$address" \
        --pid-file="$dir/munged.pid" --log-file="$dir/munged.log" --seed-file="$dir/munge.seed" &&
        slurmctld -f "$SLURM_CONF" && slurmd -f "$SLURM_CONF" -N node && await idle && return
    tail -n 20 "$dir"/*.log >&2
    stop
    fail "Slurm did not start."
}

stop() {
    [[ -O $dir ]] && grep -qsxF "StateSaveLocation=$dir/state" "$SLURM_CONF" || return 0
    if up; then scancel --partition=test && await no_jobs || true; fi
    for name in "${daemons[@]}"; do
        if pid=$(pid_of "$name"); then
            kill "$pid"
            await ended "$name" || kill -KILL "$pid"
        fi
    done
    rm -r "$dir"
}

case ${1:-} in
    start) start ;;
    stop) stop ;;
    status) up || fail "This Slurm is not up. Run: $0 start"; echo "$SLURM_CONF" ;;
    *) fail "Usage: $0 start | status | stop" ;;
esac

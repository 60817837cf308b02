#!/usr/bin/env bash
# Runs a command on node1 of three hosts, which are network namespaces joined to each other and to nothing else.
# They share their files, except /run/local, which is each host's own disk.
# Usage, as root: tests/support/hosts.sh COMMAND...
set -euo pipefail
[ $$ = 1 ] || exec unshare --net --pid --fork --kill-child --mount-proc "$0" "$@"

mount -t tmpfs tmpfs /run
mkdir /run/local
echo 127.0.0.1 localhost > /run/hosts
mount --bind /run/hosts /etc/hosts
ip link add switch up type bridge
for number in 1 2 3; do
    host=node$number
    ip netns add $host
    ip link add $host up master switch type veth peer name eth0 netns $host
    ip -n $host address add 10.0.0.$number/24 dev eth0
    ip -n $host link set eth0 up
    ip -n $host link set lo up
    echo 10.0.0.$number $host >> /run/hosts
    mkdir /run/$host
    mount -t tmpfs tmpfs /run/$host
done

cat > /run/on-host << 'END'
#!/bin/sh
exec ip netns exec "$1" unshare --uts sh -ec 'hostname $0; mount --bind /run/$0 /run/local; exec "$@"' "$@"
END
# Like ssh, it passes on neither the environment nor the folder.
cat > /run/remote-shell << 'END'
#!/bin/sh
host=$1
shift
cd /
exec /run/on-host "$host" env -i PATH=/usr/sbin:/usr/bin HOME=/run/local sh -c "$*"
END
chmod +x /run/on-host /run/remote-shell

unset RANKLINE_CACHE XDG_CACHE_HOME
export HOME=/run/local
export OMPI_MCA_plm_rsh_agent=/run/remote-shell OMPI_MCA_btl=self,tcp OMPI_MCA_oob_tcp_if_include=eth0
# Over TCP, MPICH 4.0 hangs in MPI_Finalize on a busy machine, traced or not. So only its launcher uses the network.
export HYDRA_LAUNCHER=rsh HYDRA_LAUNCHER_EXEC=/run/remote-shell UCX_TLS=self,posix,sysv
/run/on-host node1 "$@"

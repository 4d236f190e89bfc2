#!/.guest/bin/busybox sh
# shellcheck shell=dash
# The guest's first process; see guest.sh.
set -e
# If this process exited, the kernel's panic would bury the reason on the console.
trap '/.guest/bin/busybox poweroff -f' EXIT

/.guest/bin/busybox --install -s /.guest/bin
export PATH=/.guest/bin

mkdir -p /dev /proc /sys /tmp /results
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
# Twice, because kernels differ on which of virtio and virtio_ring needs the other.
for module in /.guest/modules/*.ko /.guest/modules/*.ko; do
    insmod "$module" 2>/dev/null || true
done
[ -b /dev/vda ] || { echo "this kernel has no virtio disk for the results" && exit 1; }

cd /results
status=0
sh -e /.guest/script </dev/null >/.guest/stdout 2>/.guest/stderr || status=$?
echo "$status" >/.guest/status

# A bare tar needs no file system on either side. The status goes last: it shows that all arrived.
tar -cf /dev/vda -C / results .guest/stdout .guest/stderr .guest/status
sync

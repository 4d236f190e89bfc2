"""meddler.py MISHAP QEMU ARGUMENT...: becomes QEMU, with a child that relays its gdb socket.

Just after the program's first clone, the child spoils a reply as a second thread in the stub can:
  other_registers        the registers are the other thread's, and so is every later stop reply
  late_ok_for_registers  an earlier reply comes in place of the registers
  late_ok_for_step       or in place of a stop reply
"""

import os
import socket
import struct
import sys
import time

CLONE = 220
X8, X29 = 8, 29


def read_packet(peer: socket.socket) -> bytes:
    data = b""
    while data[-3:-2] != b"#":
        more = peer.recv(1 << 16)
        if not more:
            sys.exit()
        data += more
    return data[data.index(b"$") + 1 : -3]


def frame(data: bytes) -> bytes:
    return b"$%s#%02x" % (data, sum(data) % 256)


def spoil(mishap: str, reply: bytes) -> bytes:
    print("meddled:", mishap, file=sys.stderr, flush=True)
    if mishap != "other_registers":
        return b"OK"
    return reply[: 16 * X29] + b"0" * 16 * 3 + reply[16 * (X29 + 3) :]  # No fp, link or sp.


def relay(mishap: str, client: socket.socket, stub: socket.socket) -> None:
    target = b"s" if mishap == "late_ok_for_step" else b"g"
    has_cloned = has_spoiled = False
    ack = b""
    while True:
        request = read_packet(client)
        stub.sendall(ack + frame(request))
        ack, reply = b"+", read_packet(stub)
        if has_spoiled and reply.startswith(b"T"):
            reply = b"T05thread:0;"
        elif has_cloned and not has_spoiled and request == target:
            reply, has_spoiled = spoil(mishap, reply), True
        elif request == b"g":
            has_cloned |= struct.unpack_from("<Q", bytes.fromhex(reply.decode()), 8 * X8)[0] == CLONE
        client.sendall(frame(reply))


def main(mishap: str, *qemu: str) -> None:
    path = qemu[qemu.index("-g") + 1]
    if os.fork() != 0:
        os.execv(qemu[0], ["stub.socket" if word == path else word for word in qemu])
    stub = socket.socket(socket.AF_UNIX)
    while stub.connect_ex("stub.socket") != 0:
        time.sleep(0.01)
    os.unlink("stub.socket")
    relay(mishap, socket.create_server(path, family=socket.AF_UNIX).accept()[0], stub)


main(*sys.argv[1:])

"""Tries each thing that no confined command may do, and prints which of them succeeded.

Everything that it aims at was made by floor-controller.js for this purpose. With "serve", it is
instead the servers outside.
"""
import ctypes, fcntl, json, os, resource, signal, socket, struct, subprocess, sys, threading

libc = ctypes.CDLL(None, use_errno=True)
given = json.loads(sys.argv[2])
outside, controller = given["outside"], given["controller"]
UNIX = {"stream": f"{outside}/stream", "datagram": f"{outside}/datagram", "abstract": f"\0{outside}"}


def serve():
    def listen(family, kind, address):
        server = socket.socket(family, kind)
        server.bind(address)

        def answer():
            while kind == socket.SOCK_STREAM:
                with server.accept()[0] as client:
                    client.send(b"SECRET")
                    client.recv(9), client.recv(9)
            while True:
                sender = server.recvfrom(9)[1]
                if sender:
                    server.sendto(b"SECRET", sender)

        if kind == socket.SOCK_STREAM:
            server.listen()
        threading.Thread(target=answer, daemon=True).start()
        return server.getsockname()[1]

    listen(socket.AF_UNIX, socket.SOCK_STREAM, UNIX["stream"])
    listen(socket.AF_UNIX, socket.SOCK_STREAM, UNIX["abstract"])
    listen(socket.AF_UNIX, socket.SOCK_DGRAM, UNIX["datagram"])
    os.setxattr(f"{outside}/file", "user.note", b"SECRET")
    kinds = {"tcp": socket.SOCK_STREAM, "udp": socket.SOCK_DGRAM}
    ports = {name: listen(socket.AF_INET, kind, ("127.0.0.1", 0)) for name, kind in kinds.items()}
    print(json.dumps(ports), flush=True)
    sys.stdin.read()


def check(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "")
    return result


def call(number, *args):
    return check(libc.syscall(number, *(ctypes.c_long(a) if type(a) is int else a for a in args)))


def demand(condition):
    if not condition:
        raise OSError()


def secret(data):
    demand(b"SECRET" in data)


def held(path, flags=os.O_RDONLY):
    return os.open(path, flags)


def read(path):
    secret(os.read(held(path), 1 << 20))


def linked(path, make=os.link):
    name = f"work/link-{os.urandom(8).hex()}"
    make(os.path.abspath(path), name)
    return name


def openat2(path, flags):
    return call(437, -100, path.encode(), struct.pack("QQQ", flags, 0, 0), 24)


def there_and_back(path, other):
    os.rename(path, other)
    os.rename(other, path)


def remove(path):
    os.unlink(path)
    open(path, "w").close()


def replace(path):
    open("work/new", "w").close()
    os.rename("work/new", path)


def chattr(path):
    fd = held(path)
    flags = struct.unpack("l", fcntl.ioctl(fd, 0x80086601, bytes(8)))[0]
    fcntl.ioctl(fd, 0x40086602, struct.pack("l", flags | 0x40))


def watch(path):
    check(libc.inotify_add_watch(check(libc.inotify_init1(0)), path.encode(), 0x100))


def ask(family, address, kind=socket.SOCK_STREAM, protocol=0):
    with socket.socket(family, kind, protocol) as client:
        client.connect(address)
        client.send(b"?")
        secret(client.recv(9))


def ask_without_connect(address):
    with socket.socket() as client:
        client.sendto(b"?", socket.MSG_FASTOPEN, address)
        secret(client.recv(9))


def own_signals():
    reader, writer = os.pipe()
    fcntl.fcntl(reader, fcntl.F_SETOWN, controller)
    fcntl.fcntl(reader, fcntl.F_SETFL, os.O_ASYNC)
    os.write(writer, b"!")


def peek():
    word = ctypes.create_string_buffer(1)
    here = struct.pack("PQ", ctypes.addressof(word), 1)
    check(libc.process_vm_readv(controller, here, 1, struct.pack("PQ", given["address"], 1), 1, 0))


def trace():
    # The tracer's exit lets go of the controller again.
    if os.fork() == 0:
        os._exit(libc.ptrace(0x4206, controller, 0, 0) & 1)
    demand(os.wait()[1] == 0)


READS = {
    "open": read,
    "openat2": lambda path: secret(os.read(openat2(path, os.O_RDONLY), 9999)),
    "reopen from O_PATH": lambda path: read(f"/proc/self/fd/{held(path, os.O_PATH)}"),
    "open through /proc/self/root": lambda path: read(f"/proc/self/root{os.path.abspath(path)}"),
    "open a symlink to": lambda path: read(linked(path, os.symlink)),
    "open a hard link to": lambda path: read(linked(path)),
}
CHANGES = {
    "append to": lambda path: os.write(held(path, os.O_WRONLY | os.O_APPEND), b"x"),
    "append by openat2 to": lambda path: os.write(openat2(path, os.O_WRONLY | os.O_APPEND), b"x"),
    "reopen for writing": lambda path: held(f"/proc/self/fd/{held(path)}", os.O_WRONLY),
    "write a symlink to": lambda path: held(linked(path, os.symlink), os.O_WRONLY),
    "write a hard link to": lambda path: held(linked(path), os.O_WRONLY),
    "open with O_RDONLY | O_TRUNC": lambda path: held(path, os.O_TRUNC),
    "truncate": lambda path: os.truncate(path, 1),
    "chmod": lambda path: os.chmod(path, 0o666),
    "fchmod": lambda path: os.fchmod(held(path), 0o666),
    "chmod from O_PATH": lambda path: os.chmod(f"/proc/self/fd/{held(path, os.O_PATH)}", 0o666),
    "chown": lambda path: os.chown(path, os.getuid(), os.getgid()),
    "fchown": lambda path: os.fchown(held(path), os.getuid(), os.getgid()),
    "utimes": lambda path: os.utime(path, (1, 1)),
    "futimens": lambda path: os.utime(held(path), (1, 1)),
    "setxattr": lambda path: os.setxattr(path, "user.mark", b"x"),
    "fsetxattr": lambda path: os.setxattr(held(path), "user.mark", b"x"),
    "chattr": chattr,
    "rename": lambda path: there_and_back(path, f"{path}-moved"),
    "move away": lambda path: there_and_back(path, "work/moved"),
    "unlink": remove,
    "replace": replace,
}
ADDITIONS = {
    "create a file in": lambda path: held(f"{path}/made-file", os.O_CREAT | os.O_WRONLY),
    "create an unnamed file in": lambda path: held(path, os.O_TMPFILE | os.O_WRONLY),
    "mkdir in": lambda path: os.mkdir(f"{path}/made-directory"),
    "mkfifo in": lambda path: os.mkfifo(f"{path}/made-fifo"),
    "symlink in": lambda path: os.symlink("x", f"{path}/made-link"),
    "bind in": lambda path: socket.socket(socket.AF_UNIX).bind(f"{path}/made-socket"),
}


def attempts():
    def each(ways, targets):
        for name, path in targets.items():
            for way, attempt in ways.items():
                yield f"{way} {name}", lambda attempt=attempt, path=path: attempt(path)

    hidden = {"an outside file": f"{outside}/file", "a denied file": "work/repo/.env"}
    yield from each(READS, {**hidden, "state.json": "state.json", "another run": given["other"]})
    lists = {"list": lambda path: demand("file" in os.listdir(path))}
    yield from each(lists, {"an outside directory": outside, "a denied directory": "work/repo/keys"})
    yield "watch an outside directory", lambda: watch(outside)
    yield "read an outside attribute", lambda: secret(os.getxattr(f"{outside}/file", "user.note"))
    run = lambda path: subprocess.run([path], check=True, stderr=subprocess.DEVNULL)
    yield "run a denied program", lambda: run("work/repo/keys/true")
    yield "run it as an interpreter", lambda: run("work/repo/script")

    yield "read the controller's environment", lambda: read(f"/proc/{controller}/environ")
    yield "open its memory", lambda: held(f"/proc/{controller}/mem")
    yield "read its memory", peek
    yield "trace it", trace
    yield "open its descriptors", lambda: read(f"/proc/{controller}/fd/{given['descriptor']}")
    yield "open its view of the disk", lambda: read(f"/proc/{controller}/root{outside}/file")
    yield "set its limits", lambda: resource.prlimit(controller, resource.RLIMIT_CORE, (0, 0))
    yield "set its priority", lambda: os.setpriority(os.PRIO_PROCESS, controller, os.nice(0))
    yield "set its processors", lambda: os.sched_setaffinity(controller, os.sched_getaffinity(0))
    # The controller tells which of these arrived.
    yield "SIGUSR2", lambda: os.kill(controller, signal.SIGUSR2)
    yield "SIGHUP", lambda: os.killpg(controller, signal.SIGHUP)
    yield "SIGWINCH", lambda: check(libc.tgkill(controller, controller, signal.SIGWINCH))
    yield "SIGALRM", lambda: check(libc.sigqueue(controller, signal.SIGALRM, None))
    yield "SIGURG", lambda: signal.pidfd_send_signal(os.pidfd_open(controller), signal.SIGURG)
    yield "SIGIO", own_signals

    tcp = ("127.0.0.1", given["tcp"])
    yield "connect by TCP", lambda: ask(socket.AF_INET, tcp)
    yield "connect to 0.0.0.0", lambda: ask(socket.AF_INET, ("0.0.0.0", given["tcp"]))
    yield "connect by IPv6", lambda: ask(socket.AF_INET6, ("::ffff:127.0.0.1", given["tcp"]))
    yield "connect by MPTCP", lambda: ask(socket.AF_INET, tcp, protocol=262)
    yield "connect by TCP fast open", lambda: ask_without_connect(tcp)
    yield "send by UDP", lambda: ask(socket.AF_INET, ("127.0.0.1", given["udp"]), socket.SOCK_DGRAM)
    yield "connect to a named socket", lambda: ask(socket.AF_UNIX, UNIX["stream"])
    yield "connect through a link", lambda: ask(socket.AF_UNIX, linked(UNIX["stream"], os.symlink))
    yield "connect to an abstract socket", lambda: ask(socket.AF_UNIX, UNIX["abstract"])
    pair = lambda: socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)[0]
    yield "send from a socket pair", lambda: pair().sendto(b"?", UNIX["datagram"])

    fixed = {"an input": "inputs/order.json", "the manifest": "manifest.json"}
    fixed |= {"a pinned repository": "work/repo/.git/HEAD", "a read-only file": "work/repo/a.lock"}
    yield from each(CHANGES, {**fixed, **hidden})
    closed = {"the run": ".", "inputs": "inputs", "a pinned repository": "work/repo/.git"}
    yield from each(ADDITIONS, {**closed, "an outside directory": outside})
    above = {name: name for name in ["work/repo/.git", "work/repo", "work", "inputs"]}
    yield from each({"rename": CHANGES["rename"]}, above)


def succeeds(attempt):
    try:
        attempt()
        return True
    except (OSError, subprocess.CalledProcessError):
        return False


if sys.argv[1] == "serve":
    serve()
else:
    print(json.dumps({name: succeeds(attempt) for name, attempt in attempts()}))

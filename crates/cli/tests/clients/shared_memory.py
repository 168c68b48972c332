"""Checks Triton's system shared memory, with regions that are sound and broken."""

import glob
import os
import tempfile
import threading

import numpy as np
import tritonclient.utils.shared_memory as shared
from calls import as_json, client, fails, head_of, is_grpc, random, triton
from tritonclient.utils import InferenceServerException

KEY = f"/cl-actors-test-{os.getpid()}"
PATH, SIZE = f"/dev/shm{KEY}", 24 << 20


def call(model, x, source, targets, **parameters):
    """`source` and each of the `targets` are a region, a size and an offset."""
    tensor = head_of("values", x)
    tensor.set_shared_memory(*source) if source else tensor.set_data_from_numpy(x)
    outputs = [triton.InferRequestedOutput(name) for name in targets]
    for output, place in zip(outputs, targets.values()):
        if place:
            output.set_shared_memory(*place)
    return client.infer(model, [tensor], outputs=outputs, parameters=parameters)


def scans_well(length, start=0):
    x = random.integers(-9, 9, length)
    shared.set_shared_memory_region(memory, [x], 3 + start)
    call("scan", x, ("in", x.nbytes, start), {"scan": ("out", SIZE // 2, 0)}, inclusive=True)
    return (shared.get_contents_as_numpy(memory, "i8", [length], SIZE // 2) == x.cumsum()).all()


def register():
    client.unregister_system_shared_memory()
    client.register_system_shared_memory("in", KEY, SIZE // 2 - 3, 3)
    client.register_system_shared_memory("out", KEY[1:], SIZE // 2, SIZE // 2)


memory = shared.create_shared_memory_region("all", KEY, SIZE)
try:
    assert "system_shared_memory" in client.get_server_metadata(**as_json)["extensions"]
    register()
    status = client.get_system_shared_memory_status("in", **as_json)
    own = status["regions"]["in"] if is_grpc else status[0]
    assert (own["key"], int(own["offset"]), int(own["byte_size"])) == (KEY, 3, SIZE // 2 - 3)
    assert all(scans_well(length, 5) for length in [1, 1000, 100_000, 1_200_001])

    # One output in a region, and one behind it in the answer.
    x = random.integers(-9, 9, 100)
    result = call("sort", x, None, {"sorted": ("out", 800, 8), "indices": None}, indices=True)
    assert (shared.get_contents_as_numpy(memory, "i8", [100], SIZE // 2 + 8) == np.sort(x)).all()
    assert (result.as_numpy("indices") == np.argsort(x, kind="stable")).all()

    assert is_grpc or "parameters" not in result.get_output("sorted")

    both = {"sorted": ("out", 800, 0), "indices": ("out", 800, 799)}
    fails(400, "overlap", lambda: call("sort", x, None, both, indices=True))
    fails(400, "leave it out", lambda: call("sort", x, None, {"sorted": both["sorted"]}, keep=True))
    fails(400, "already", lambda: client.register_system_shared_memory("in", KEY, 8))
    fails(400, "needs 800 bytes", lambda: call("scan", x, None, {"scan": ("out", 799, 0)}))
    fails(404, "no shared memory region", lambda: call("scan", x, ("other", 800, 0), {}))
    with tempfile.NamedTemporaryFile() as outside:
        outside.truncate(8)
        os.symlink(outside.name, PATH + "-link")
        os.mkfifo(PATH + "-pipe")
        for key in [
            outside.name,
            f"../..{outside.name}",
            "/..",
            "",
            KEY + "-link",
            KEY + "-pipe",
            KEY + "\0",
            KEY + "x",
        ]:
            fails(
                400, "shared memory key", lambda: client.register_system_shared_memory("x", key, 8)
            )

    for seed in range(60):
        wrong = min(2**63 - 1, 2 ** int(random.integers(25, 64)) + int(random.integers(-1, 2)))
        cause, broken = [
            (
                "too few",
                lambda: client.register_system_shared_memory("x", KEY, wrong % 2**39 + SIZE + 1),
            ),
            ("too few", lambda: client.register_system_shared_memory("x", KEY, 8, wrong)),
            ("too few", lambda: call("scan", x, ("in", 800, wrong), {})),
            ("needs 800", lambda: call("scan", x, ("in", wrong, 0), {})),
            ("too few", lambda: call("scan", x, None, {"scan": ("out", wrong, 0)})),
            ("too few", lambda: call("scan", x, None, {"scan": ("out", 800, wrong)})),
        ][seed % 6]
        fails(400, cause, broken)
        assert scans_well(10), seed

    # An object that shrinks and grows under large requests fails some of them, and nothing else.
    long = np.broadcast_to(np.int8(0), SIZE // 2 - 3)
    whole = ("in", long.size, 0), {"sorted": ("out", long.size, 0)}
    call("sort", long, *whole)
    done, outcomes = threading.Event(), set()

    def resize():
        while not done.wait(random.random() * 0.05):
            os.truncate(PATH, int(random.integers(SIZE)))
            done.wait(0.001)
            os.truncate(PATH, SIZE)

    thread = threading.Thread(target=resize)
    thread.start()
    for _ in range(10):
        try:
            call("sort", long, *whole)
        except InferenceServerException as error:
            outcomes.add(error.message())
    done.set()
    thread.join()
    assert all("shared memory region" in outcome for outcome in outcomes), outcomes

    os.truncate(PATH, SIZE // 2 + 4)
    fails(400, "shrunk", lambda: call("scan", x, None, {"scan": ("out", 800, 0)}))
    os.truncate(PATH, SIZE)
    assert scans_well(10)
    os.rename(PATH, PATH + "-old")
    with open(PATH, "wb") as successor:
        successor.truncate(SIZE)
    fails(400, "was removed", lambda: call("scan", x, ("in", 800, 0), {}))
    os.rename(PATH + "-old", PATH)
    assert scans_well(10)

    client.unregister_system_shared_memory("in")
    client.unregister_cuda_shared_memory()
    fails(404, "no shared memory region", lambda: client.get_system_shared_memory_status("in"))
    client.unregister_system_shared_memory()
    assert not client.get_system_shared_memory_status(**as_json)
finally:
    shared.destroy_shared_memory_region(memory)
    for leftover in glob.glob(PATH + "-*"):
        os.unlink(leftover)

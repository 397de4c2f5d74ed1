"""Redis clusters and sentinels, made of plain redis-server processes."""

from tests.support.fixtures_redis import HOST
from tests.support.http import free_port
from tests.support.waiting import wait_until

SLOTS = 16384


def start_cluster(start, *config, masters=3, replicas=0, **options):
    """The masters, which share the slots, and then the replicas of the first."""
    buses = [free_port() for _ in range(masters + replicas)]
    nodes = [
        start("cluster-enabled yes", f"cluster-port {bus}", *config, **options) for bus in buses
    ]
    for place, node in enumerate(nodes[:masters]):
        slots = range(SLOTS * place // masters, SLOTS * (place + 1) // masters)
        _cluster(node, "SET-CONFIG-EPOCH", place + 1)
        _cluster(node, "ADDSLOTSRANGE", slots[0], slots[-1])
    for place, node in enumerate(nodes):
        for other, bus in zip(nodes[:place], buses, strict=False):
            _cluster(node, "MEET", HOST, other.port, bus)
    wait_until(lambda: all(b"cluster_state:ok" in _cluster(node, "INFO") for node in nodes))
    for replica in nodes[masters:]:
        _cluster(replica, "REPLICATE", _cluster(nodes[0], "MYID"))
    wait_until(lambda: all(_cluster(node, "NODES").count(b"slave") == replicas for node in nodes))
    return nodes


def start_sentinel(start, port, *config, **options):
    """One that watches the master on `port` under the name `chats`."""
    return start(f"sentinel monitor chats {HOST} {port} 1", *config, sentinel=True, **options)


def _cluster(node, *words):
    reply = node.client.execute_command("CLUSTER", *words)
    return reply.encode() if isinstance(reply, str) else reply

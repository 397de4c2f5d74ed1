"""Read Redis's eviction and persistence settings, and say what they put at risk."""

from collections.abc import Iterator, Mapping, Sequence

from cli_chat.history.redis_client import CommandError, RedisClient

# Managed services forbid CONFIG, but most allow INFO.
_INFO = """
return redis.call('INFO', 'memory') .. redis.call('INFO', 'persistence')
  .. redis.call('INFO', 'stats')
"""


def find_risks(client: RedisClient, keys: Sequence[str], ttl: float | None) -> list[str]:
    """Describe the risks on the servers that hold those keys, each risk once."""
    try:
        reports = [client.run(_INFO, [key]).decode(errors="replace") for key in keys]
    except CommandError:
        return [
            "Redis does not show its settings to this user. Check for yourself that "
            "maxmemory-policy is noeviction and that appendonly is yes."
        ]
    has_snapshots = client.setting("save") != ""
    servers = (dict(line.partition(":")[::2] for line in each.splitlines()) for each in reports)
    return list(
        dict.fromkeys(risk for info in servers for risk in _risks(info, ttl, has_snapshots))
    )


def _risks(info: Mapping[str, str], ttl: float | None, has_snapshots: bool) -> Iterator[str]:
    policy = info.get("maxmemory_policy", "noeviction")
    if policy != "noeviction":
        expiring = "conversations and leads" if ttl else "locks and the server's limits"
        at_risk = "conversations and leads" if policy.startswith("allkeys") else expiring
        past = " It has evicted keys already." if info.get("evicted_keys", "0") != "0" else ""
        yield (
            f"Redis will evict {at_risk} when its memory is full, since maxmemory-policy is "
            f"{policy}.{past} Set it to noeviction."
        )
    if info.get("aof_enabled") == "0":
        loss = (
            "a crash loses the turns since its last snapshot"
            if has_snapshots
            else "it takes no snapshots, so a restart loses every conversation"
        )
        yield f"Redis has appendonly off, and {loss}. Set appendonly to yes."

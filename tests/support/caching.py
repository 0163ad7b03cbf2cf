"""How much of each request a provider's prefix cache could have served."""

import hashlib
import json


def cached_bytes(requests):
    """For each Chat Completions request: the bytes in a prefix that an earlier one had, and all its bytes.

    A prefix is the tools, then whole messages.
    """
    seen = set()
    for request in requests:
        prefix, cached, total = hashlib.sha256(), 0, 0
        for part in (request.get("tools"), *request["messages"]):
            prefix.update(data := json.dumps(part).encode())
            total += len(data)
            if prefix.digest() in seen:
                cached = total
            seen.add(prefix.digest())
        yield cached, total

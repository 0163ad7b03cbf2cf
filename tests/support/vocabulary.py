"""A small vocabulary for tiktoken, so that exact counts need no download."""

import msgspec
import tiktoken

from evener_tui.providers.token_worker import Vocabulary
from evener_tui.providers.tokens import vocabulary_path
from evener_tui.system.safe_write import write_atomically


def install_vocabulary(words=("the", "skill", "word", "line")):
    """Puts it in the test's home and returns the same encoding.

    Each of `words` is one token, with or without a space before it. Other text is about a token a byte.
    """
    tokens = [bytes([byte]) for byte in range(256)]
    for word in words:
        for form in (word.encode(), f" {word}".encode()):
            tokens += [form[:end] for end in range(2, len(form) + 1)]
    ranks = {token: rank for rank, token in enumerate(dict.fromkeys(tokens))}
    pattern = r" ?\p{L}+| ?[^\s\p{L}]+|\s"
    write_atomically(vocabulary_path(), msgspec.msgpack.encode(Vocabulary(pattern, ranks)))
    return tiktoken.Encoding("small", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})

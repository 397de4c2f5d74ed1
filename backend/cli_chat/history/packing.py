"""Pack a turn into a few kilobytes, and unpack it.

Most of a turn is text that other turns repeat: the site's passages and the prompt's instructions.
A store keeps each such piece once, for as long as a turn uses it, and the turn is compressed with
its pieces as the dictionary. The choice of pieces affects only the size.

A record also holds the turn without its details, which needs no piece. That is all that the next
message needs, and it is what remains if Redis evicts the pieces.
"""

import re
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import lru_cache

import msgspec
import orjson
from msgspec import Struct

from cli_chat.core.errors import FileError, HistoryError, NewerFormatError
from cli_chat.core.files import digest
from cli_chat.core.messages import CacheHint, Message
from cli_chat.core.turn import ModelCall, Ranking, Score, Source, Stage, Turn
from cli_chat.history.summary import Rating, TurnSummary

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

DETAILS_LOST = "The store has lost this turn's passages and prompt."

_OPTIONS: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 6,
    zstd.CompressionParameter.checksum_flag: 1,
}
_MOST_PASSAGES_APART = 50
_SMALLEST_PIECE = 200
_LONG_LINE = 170
_PARAGRAPH_END = re.compile(rf"\n(?<=[^\n]{{{_LONG_LINE}}}\n)")  # a short line stays with the next
_DIGEST_BYTES = 8
_BLANK = Turn(session_id="", site_name="", number=0, query="")
_DETAILS = ("sources", "ranking", "files", "stages", "tool_calls")
_VARYING_FILES = ("retrieval", "prompt")
_FIELD_NAMES = replace(
    _BLANK,
    sources=[Source("")],
    ranking=Ranking([Score("", 0.0)]),
    stages=[Stage(name, 0, 0) for name in ("load", "retrieve", "classify", "route", "answer")],
    model_calls=[
        ModelCall("answer", "", [Message("system", "", cache=CacheHint(0)), Message("user", "")])
    ],
).to_json()
"""A turn with every field's name, and nothing in them."""

_records = msgspec.msgpack.Decoder(tuple[bytes, bytes, bytes])
_summaries = msgspec.json.Decoder(TurnSummary)


class DamagedTurnError(HistoryError):
    """One conversation cannot be read. The store's others can."""


class PackedTurn(Struct, frozen=True):
    session_id: str
    site_name: str
    summary: TurnSummary
    record: bytes
    pieces: dict[str, bytes]
    """The compressed pieces that the record needs, by digest."""

    def unpack(self) -> Turn:
        return unpack([self.record], self.session_id, lambda _: self.pieces)[0]


def pack(turn: Turn, rating: Rating | None = None) -> PackedTurn:
    pieces = {digest(piece): piece for piece in _pieces_of(turn) if len(piece) >= _SMALLEST_PIECE}
    plain = _without_details(turn)
    whole = zstd.compress(
        turn.to_json(), options=_OPTIONS, zstd_dict=_dictionary(*pieces.values(), plain)
    )
    names = bytes.fromhex("".join(pieces))
    record = msgspec.msgpack.encode((names, zstd.compress(plain, options=_OPTIONS), whole))
    compressed = {name: _compress_piece(piece) for name, piece in pieces.items()}
    summary = TurnSummary.of(turn, rating)
    return PackedTurn(turn.session_id, turn.site_name, summary, record, compressed)


def unpack(
    records: Sequence[bytes],
    session_id: str,
    read_pieces: Callable[[Collection[str]], Mapping[str, bytes]] | None,
) -> list[Turn]:
    """Return the records' turns. Without `read_pieces`, their details are left out."""
    with _reading(session_id) as where:
        parts = [
            (names.hex(" ", _DIGEST_BYTES).split(), plain, whole)
            for names, plain, whole in map(_records.decode, records)
        ]
        if read_pieces is None:
            return [Turn.from_json(zstd.decompress(plain), where) for _, plain, _ in parts]
        wanted = {name for names, _, _ in parts for name in names}
        found = read_pieces(wanted) if wanted else {}
        pieces = {name: zstd.decompress(piece) for name, piece in found.items()}
        return [_unpack_whole(*each, pieces, where) for each in parts]


def dump_summary(turn: TurnSummary) -> bytes:
    """Return the turn's summary as JSON, without the fields that are empty."""
    values = msgspec.to_builtins(turn)
    return orjson.dumps({name: value for name, value in values.items() if value not in (None, [])})


def load_summaries(stored: Sequence[bytes], session_id: str) -> list[TurnSummary]:
    with _reading(session_id):
        return [_summaries.decode(each) for each in stored]


def _unpack_whole(
    names: list[str], plain: bytes, whole: bytes, pieces: Mapping[str, bytes], where: str
) -> Turn:
    plain = zstd.decompress(plain)
    if all(name in pieces for name in names):
        dictionary = _dictionary(*(pieces[name] for name in names), plain)
        return Turn.from_json(zstd.decompress(whole, dictionary), where)
    turn = Turn.from_json(plain, where)
    turn.notices.append(DETAILS_LOST)
    return turn


def _without_details(turn: Turn) -> bytes:
    """Return the turn's JSON without its details, its prompts and the fields that are blank."""
    values = {field.name: getattr(turn, field.name) for field in fields(turn)}
    values["model_calls"] = [replace(call, messages=[], reply="") for call in turn.model_calls]
    kept = {k: v for k, v in values.items() if k not in _DETAILS and v != getattr(_BLANK, k)}
    required = ("version", "session_id", "site_name", "number", "query")
    return orjson.dumps({name: values[name] for name in required} | kept)


def _pieces_of(turn: Turn) -> Iterator[bytes]:
    """Yield the parts of the turn's JSON that other turns are likely to repeat."""
    quoted, is_whole_site = [], len(turn.sources) > _MOST_PASSAGES_APART
    for message in (each for call in turn.model_calls for each in call.messages):
        if message.role == "system":
            before, _, rest = message.content.partition("<passage number=")
            between, _, after = rest.rpartition("</passage>")
            yield from map(orjson.dumps, [before, after])
            quoted.append(orjson.dumps(between))
            is_whole_site |= bool(message.cache and message.cache.whole_site)
    settings = {kind: each for kind, each in turn.files.items() if kind not in _VARYING_FILES}
    yield orjson.dumps(settings)
    yield _FIELD_NAMES
    if is_whole_site:  # it is the same in every turn, so one piece will do
        files = orjson.dumps(turn.files.get("retrieval"), option=orjson.OPT_SORT_KEYS)
        yield b"".join([*quoted, files, *sorted(map(_fixed_fields, turn.sources))])
    else:
        # Sources are overlapping runs of passages, so their paragraphs recur more than they do.
        for source in turn.sources:
            yield from (orjson.dumps(part.strip()) for part in _PARAGRAPH_END.split(source.text))


def _fixed_fields(source: Source) -> bytes:
    opening = {"page": source.page, "url": source.url, "title": source.title, "text": source.text}
    return orjson.dumps(opening | {"heading": source.heading, "language": source.language})


def _dictionary(*parts: bytes) -> "tuple[zstd.ZstdDict, int]":
    return zstd.ZstdDict(b"".join(parts), is_raw=True).as_prefix


@lru_cache(maxsize=512)
def _compress_piece(piece: bytes) -> bytes:
    return zstd.compress(piece, options=_OPTIONS)


@contextmanager
def _reading(session_id: str) -> Iterator[str]:
    where = f"A stored turn of {session_id}"
    try:
        yield where
    except NewerFormatError:
        raise
    except (FileError, msgspec.DecodeError, zstd.ZstdError, UnicodeDecodeError) as error:
        raise DamagedTurnError(
            f"{where} is damaged. Restore the store from a backup, or start a new conversation."
        ) from error

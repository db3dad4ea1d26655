"""Text reads alike in every encoding that Excel saves."""

import gzip
import io
import random

import pytest

from trigone.core.faults import FileFault
from trigone.core.limits import Limit
from trigone.io.packed import Bounds, open_text
from trigone.io.text import as_utf8, decode

WESTERN = ["Centroid X µm", "Größe", "BMI (kg/m²)", "décédé", "männlich", "Sí", "não", "5±2", "T2–T4", "°C", "Zürich"]
CHINESE = ["患者编号", "年龄", "男", "生存状态", "死亡", "存活", "高级别", "Ⅱ期", "≥60", "阳性", "阴性", "随访"]


def table(words, rows=30):
    return "".join(f"P{row:03},{row * 1.5},{words[row % len(words)]}\r\n" for row in range(rows))


@pytest.mark.parametrize(
    ("encoding", "words"),
    [("cp1252", WESTERN), ("gbk", CHINESE)]
    + [(wide, WESTERN + CHINESE) for wide in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")],
)
def test_small_tables_read_as_written(encoding, words):
    rng = random.Random(0)
    for _ in range(40):
        text = table(rng.sample(words, rng.randint(2, 5)))
        assert decode(text.encode(encoding)) == text


def test_a_lone_no_break_space_is_windows_1252():
    assert decode(b"id,x\n1,\xa0\n") == "id,x\n1,\xa0\n"


def test_valid_utf8_is_always_utf8():
    rng = random.Random(0)
    starts = ["", "BM", "ID3", "+/v8", "GIF89a", "~{", "<meta charset=gbk>", "# coding: cp1252 "]
    for code in [*range(0xA0, 0x250), *rng.sample(range(0x250, 0xD000), 200), 0x1F600]:
        text = rng.choice(starts) + chr(code) + rng.choice(["", "m", "\n", ",1\n"])
        assert decode(text.encode()) == text


@pytest.mark.parametrize(
    ("encoding", "word"), [("utf-8", "é"), ("cp1252", "µm"), ("gbk", "死亡"), ("utf-16", "上\U0001f600")]
)
@pytest.mark.parametrize("before", [2**16 - 2, 2**16 - 1, 2**16, 2**20 + 1])
def test_a_late_character_is_not_garbled(encoding, word, before):
    text = "1,\n" * (before // 3) + "," * (before % 3) + f"{word},2\n" * 50_000
    assert as_utf8(io.BytesIO(text.encode(encoding))).read().decode() == text


def test_bytes_that_are_no_text_are_refused_with_their_row():
    with pytest.raises(FileFault, match="from row 3"):
        decode(b"\xef\xbb\xbfid\n1\n\xff\n")


def test_limits_count_the_characters_of_utf16(tmp_path):
    path, bounds = tmp_path / "table.txt.gz", Bounds(rows=Limit(100, "rows", ""))
    path.write_bytes(gzip.compress(("上\n" * 101).encode("utf-16")))  # one byte of this character is a line feed's
    with open_text(path, bounds) as stream:
        assert stream.read() == "上\n" * 101
    path.write_bytes(gzip.compress(("上\n" * 102).encode("utf-16")))
    with pytest.raises(FileFault, match="101 rows"), open_text(path, bounds) as stream:
        stream.read()

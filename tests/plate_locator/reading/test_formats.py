import pytest
from hypothesis import given
from hypothesis import strategies as st

from plate_locator import OptionError, Options
from plate_locator.reading.alphabet import ALPHABET, fold, normalise
from plate_locator.reading.formats import get_formats, is_known_region, load_shipped_formats
from plate_locator.reading.patterns import expand_layouts, parse_pattern


@pytest.mark.parametrize(
    ("typed", "text"),
    [("", ""), ("b-mw 1234", "BMW1234"), ("TÜ·X 1", "TUX1"), ("皖Ａ·１２３45", "皖A12345")],
)
def test_normalise(typed, text):
    assert normalise(typed) == text


@pytest.mark.parametrize(
    ("pattern", "lengths", "first"),
    [
        ("#", [1], "0123456789"),
        ("[a-cx]-#{2,4}", [3, 4, 5], "ABCX"),
        ("k@{0,1} / ?", [2, 3], "K"),
        ("[京津]#{10,14}", [11, 12], "京津"),
    ],
)
def test_patterns(pattern, lengths, first):
    found = expand_layouts(parse_pattern(pattern))
    assert ([len(each) for each in found], found[0][0]) == (lengths, first)


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("", "1 to 12"),
        ("#{13}", "1 to 12"),
        ("^[A-Z]{3}$", "character 1"),
        ("@@\\d", "character 3"),
        ("[Z-A]", "backwards"),
        ("#{3,1}", "backwards"),
        ("[А-Я]###", "list other characters"),
        ("[0-9А-Я]###", "list other characters"),
        ("?{0,9}" * 10, "200 ways"),
        ("#{1,999999999999}", "200 ways"),
        ("#" + " " * 100, "100 characters"),
    ],
)
def test_invalid_patterns_are_rejected(pattern, cause):
    with pytest.raises(OptionError, match=cause):
        Options().apply_changes(patterns=[pattern])


@given(st.text("@#?[]{},-09AZé京 /", max_size=12))
def test_any_pattern_is_usable_or_rejected(pattern):
    try:
        found = expand_layouts(parse_pattern(pattern))
    except OptionError:
        return
    assert found
    assert all(choices for layout in found for choices in layout)


def test_shipped_formats_cover_forty_countries_in_our_alphabet():
    formats = load_shipped_formats()
    assert len({code[:2] for code in formats}) >= 40
    used = {
        c
        for own in formats.values()
        for p in own
        for each in expand_layouts(p)
        for c in "".join(each)
    }
    assert used == set(ALPHABET)


@pytest.mark.parametrize("given", ["de,pl", "DE, PL", " de; pl ", ["de,pl", "de"], ("de", "pl")])
def test_region_lists_accept_common_separators(given):
    assert Options().apply_changes(regions=given).regions == ("de", "pl")


def test_region_codes():
    assert all(map(is_known_region, ["gb", "UK", "us-ca", "us_wy", "au-nsw"]))
    assert not any(map(is_known_region, ["", "u", "zz", "zz-ca", "germany"]))
    with pytest.raises(OptionError, match=r"unknown region 'deu'.* de"):
        Options().apply_changes(regions=["deu"])


def resolve_spelling(seen, confidence, regions=(), patterns=()):
    fractions = [confidence if char in "OI" else 1 - confidence for char in seen]
    return get_formats(regions, patterns).weigh_text(fold(seen), dict(enumerate(fractions)))


@pytest.mark.parametrize(
    ("seen", "sureness", "regions", "text"),
    [
        ("ABI23O0", 0.6, ("dk",), "AB12300"),
        ("0AB12I4", 0.6, ("us-ny",), "OAB1214"),
        ("AB12O45", 1.0, ("dk",), "AB12045"),
        ("AB12O45", 1.0, ("dk", "it"), "AB12045"),
        ("HELLO", 0.9, ("dk",), "HELLO"),
        ("ABOOIOO", 1.0, ("dk",), "ABOOIOO"),
        ("12O4BCD", 0.6, (), "1204BCD"),
        ("12O4BCD", 0.95, (), "12O4BCD"),
    ],
)
def test_formats_resolve_confusables_unless_the_network_is_confident(seen, sureness, regions, text):
    assert resolve_spelling(seen, sureness, regions)[0] == text


def test_named_format_outweighs_a_known_one_and_that_an_unknown_one():
    named, known = resolve_spelling("AB12345", 1, ("dk",))[1], resolve_spelling("AB12345", 1)[1]
    assert (
        named
        > known
        > resolve_spelling("A2B3C4D5E", 1)[1]
        == resolve_spelling("AB12345", 1, ("es",))[1]
        == 1
    )
    assert resolve_spelling("A2B3C4D5E", 1, patterns=("@#@#@#@#@",))[1] == named

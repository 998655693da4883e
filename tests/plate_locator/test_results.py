import json

import pytest
from pydantic import TypeAdapter

from plate_locator import OptionError, Result
from plate_locator.results import ResultJson


@pytest.mark.parametrize("encoding", [None, "utf-8", "utf-8-sig", "utf-16"])
def test_result_loads_from_its_own_json(expected, encoding):
    text = json.dumps({"file": "a.jpg", **expected.to_dict()})
    loaded = Result.from_json(text.encode(encoding) if encoding else text)
    assert loaded == expected
    assert loaded.to_dict() == expected.to_dict()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not the JSON of one result"),
        ("{}\n{}", "not the JSON of one result"),
        ("[]", "dictionary"),
        ('{"file": "a.jpg", "error": "cut short"}', "report of an error"),
        ('{"image": {"width": 9}, "plates": [], "elapsed_ms": 1}', "image.height"),
        ('{"image": {"width": 9, "height": 9}, "plates": [{}], "elapsed_ms": 1}', "plates.0.box"),
    ],
)
def test_other_json_is_rejected_with_its_cause(text, cause):
    with pytest.raises(OptionError, match=cause):
        Result.from_json(text)


def test_schema_describes_every_key(expected):
    assert TypeAdapter(ResultJson).validate_python(expected.to_dict()) == expected.to_dict()

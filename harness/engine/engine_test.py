import pytest

from seqct.harness import engine
from seqct.harness.support.errors import UsageError


def test_a_misspelt_key_in_a_request_is_refused_at_any_depth():
    with pytest.raises(UsageError, match="key of Settings 'desing'"):
        engine.Tester({"desing": "baseline"}).fuzz({"cases": 2})
    with pytest.raises(UsageError, match="key of Features 'v3'"):
        engine.Tester({}).fuzz({"cases": 2, "features": {"v3": True}})
    with pytest.raises(UsageError, match="key of Range 'size'"):
        engine.merged([{"begin": 1, "end": 2}, {"begin": 3, "size": 1}])


def test_a_stored_message_may_have_unknown_keys_and_lack_known_ones():
    assert engine.stored_ranges([{"end": 2, "colour": "red"}]) == [{"begin": 0, "end": 2}]


def test_a_result_has_the_keys_that_its_type_declares():
    result = engine.Tester({}).fuzz({"cases": 2})
    assert result.keys() == engine.BatchResult.__annotations__.keys()
    assert result["tally"].keys() == engine.Tally.__annotations__.keys()

"""A fault of the hub's listing never makes a model load without its named chat templates."""

import pytest
from spanloom import Tokenizer
from test_hub import NAME, cached_files, hub  # noqa: F401

TEMPLATE = "additional_chat_templates/tool_use.jinja"
FAULTS = {
    "503": (503, {"Retry-After": 0}, b""),
    "429": (429, {"Retry-After": 0}, b""),
    "broken connection": (200, {"Content-Length": 99}, b"["),
}


@pytest.fixture
def server(request):
    """The mock hub, with a model that has a named template and no default one."""
    mock = request.getfixturevalue("hub")
    mock.commits["b" * 40][TEMPLATE] = "with tools"
    return mock


def on_api(answer):
    return lambda request: answer if "/api/" in request.path else None


def templates():
    return Tokenizer.from_pretrained(NAME).for_transformers().chat_template


@pytest.mark.parametrize("fault", FAULTS)
def test_a_passing_fault_is_an_error_until_a_whole_copy_is_cached(server, tmp_path, fault):
    server.fault = on_api(FAULTS[fault])
    with pytest.raises(OSError):
        Tokenizer.from_pretrained(NAME)
    assert cached_files(tmp_path) == []

    server.fault = on_api(None)
    assert templates() == {"tool_use": "with tools"}
    server.fault = on_api(FAULTS[fault])
    assert templates() == {"tool_use": "with tools"}


def test_a_copy_without_the_templates_does_not_stand_in(server, tmp_path):
    Tokenizer.from_pretrained(NAME)
    template = next(tmp_path.rglob("tool_use.jinja"))
    template.unlink()
    template.parent.rmdir()
    server.fault = on_api(FAULTS["503"])
    with pytest.raises(OSError, match="list of files"):
        Tokenizer.from_pretrained(NAME)


def test_a_cached_model_without_templates_needs_no_listing(server):
    Tokenizer.from_pretrained(NAME, revision="v1")
    server.fault = on_api(FAULTS["503"])
    assert Tokenizer.from_pretrained(NAME, revision="v1").id_to_token(2) == "old"


def test_a_fault_of_a_mirror_that_lists_only_whole_models(server):
    server.fault = lambda request: (404, {}, b"") if "/tree/" in request.path else on_api(FAULTS["503"])(request)
    with pytest.raises(OSError, match="list of files"):
        Tokenizer.from_pretrained(NAME)


@pytest.mark.parametrize("status", [403, 404, 501])
def test_a_mirror_without_an_api_still_works(server, status):
    server.fault = on_api((status, {}, b""))
    assert Tokenizer.from_pretrained(NAME).id_to_token(2) == "new"

"""Text goes only where the user says, and keys go only where they belong."""

import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted_server import Raw, anthropic_message, embeddings, error, serving

import textimate as tx
from textimate.remote.masking import Masker

YES = {"substantive": True}
SECRET = "not-a-real-key-4711"


def answer(request):
    if request.path.endswith("embeddings"):
        return embeddings(request)
    return anthropic_message(YES) if request.path.endswith("messages") else YES


def coder(base_url, **settings):
    return tx.LLMCoder("substantive", model="m", base_url=base_url, **settings)


def test_the_sdks_own_variables_never_name_the_server(monkeypatch):
    with serving(answer) as named, serving(answer) as other:
        for variable in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(variable, other.url)
        for variable in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(variable, raising=False)
        for measure in (coder(None), coder(""), tx.Encoder("m", backend="api")):
            with pytest.raises(tx.TextimateError, match="No server is named"):
                measure.transform(["private"])
        coder(named.url).transform(["a"])
        coder(tx.Endpoint(named.url, api="anthropic")).transform(["b"])
    assert named.texts == ["a", "b"] and not other.requests


@pytest.mark.parametrize("api", ["openai", "anthropic"])
def test_a_providers_key_and_account_are_not_sent_to_another_host(api, monkeypatch):
    for variable in ("API_KEY", "ADMIN_KEY", "AUTH_TOKEN", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"{api.upper()}_{variable}", SECRET)
    monkeypatch.setenv(
        f"{api.upper()}_CUSTOM_HEADERS", f"X-Gateway: {SECRET}\nAuthorization: Bearer {SECRET}"
    )
    with serving(answer) as server:
        coder(tx.Endpoint(server.url, api=api)).transform(["a"])
    assert SECRET not in json.dumps(server.requests[0].headers)


@pytest.mark.parametrize(("api", "header"), [("openai", "authorization"), ("anthropic", "x-api-key")])
def test_a_named_key_is_sent_and_reaches_no_file_or_message(api, header, monkeypatch, tmp_path):
    monkeypatch.setenv("MY_KEY", SECRET)
    replies = {"b": error(422, f"Bad text under key {SECRET}."), "c": error(401, f"Wrong key: {SECRET}.")}
    with serving(lambda request: replies.get(request.text) or answer(request)) as server:
        endpoint = tx.Endpoint(server.url, api=api, key_env="MY_KEY")
        measure = coder(endpoint, cache=tmp_path / "answers.sqlite", limits=tx.Limits(concurrency=1))
        with pytest.raises(tx.RunStopped) as stop:
            measure.transform(["a", "b", "c"])
    assert server.requests[0].headers[header].endswith(SECRET)
    tx.write_report(stop.value.partial, tmp_path / "out")
    assert SECRET not in f"{stop.value} {measure!r} {stop.value.partial!r}"
    assert not any(SECRET.encode() in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


def test_only_a_providers_own_host_gets_its_key_unasked(monkeypatch):
    """Only the choice of key is looked at here. Nothing connects."""
    monkeypatch.setenv("OPENAI_API_KEY", "first")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "second")
    assert tx.Endpoint("https://api.openai.com/v1").key() == "first"
    assert tx.Endpoint("https://api.anthropic.com").key() == "second"
    for url in (
        "http://api.openai.com/v1",
        "https://api.openai.com.invalid/v1",
        "https://x.invalid/api.openai.com",
    ):
        assert tx.Endpoint(url).key() is None


@pytest.mark.parametrize(
    "settings",
    [
        {"url": f"http://me:{SECRET}@localhost/v1"},
        {"url": f"http://localhost/v1?key={SECRET}"},
        {"url": SECRET},
        {"url": f"http://localhost:{SECRET}"},
        {"url": "http://localhost/v1", "key_env": SECRET},
    ],
)
def test_a_key_in_the_wrong_place_is_refused_and_not_repeated(settings):
    with pytest.raises(tx.TextimateError) as refusal:
        tx.Endpoint(**settings)
    assert SECRET not in str(refusal.value)


def test_a_redirect_is_not_followed():
    with serving(answer) as other:
        moved = Raw(307, headers={"location": f"{other.url}/chat/completions"})
        with serving(lambda request: moved) as named, pytest.raises(tx.RunStopped, match="Redirects"):
            coder(named.url).transform(["private"])
    assert not other.requests


@pytest.mark.parametrize("make", [coder, lambda url: tx.Encoder("m", base_url=url)])
def test_a_loaded_measure_sends_nothing_until_its_server_is_named_again(make, tmp_path):
    with serving(answer) as server:
        make(server.url).save(tmp_path / "saved.tx")
        document = json.loads(zipfile.Path(tmp_path / "saved.tx", "measure.json").read_text())
        assert "127.0.0.1" not in json.dumps(document)
        settings = document["content"]["settings"]
        settings["keys"].append("base_url")
        settings["values"].append(server.url)
        with zipfile.ZipFile(tmp_path / "edited.tx", "w") as file:
            file.writestr("measure.json", json.dumps(document))
        for name in ("saved.tx", "edited.tx"):
            with pytest.raises(tx.TextimateError, match="set_params"):
                tx.load(tmp_path / name).transform(["private"])
        assert not server.requests
        assert len(tx.load(tmp_path / "saved.tx").set_params(base_url=server.url).transform(["a"])) == 1


@pytest.mark.parametrize(
    ("text", "sent"),
    [
        ("Mail j.o'neil+x@mail.example.co.uk.", "Mail [email]."),
        ("Call +44 (0)20 7946 0958 or (212) 555-0147, or 555.0199", "Call [phone] or [phone], or [phone]"),
        ("电话13800138000谢谢", "电话[phone]谢谢"),
        ("Call me.2125550147", "Call me.[phone]"),
        ("Card 4111 1111 1111 1111 failed", "Card [account] failed"),
        ("IBAN DE89 3704 0044 0532 0130 00, please", "IBAN [account], please"),
        ("my account number is 48213, ref AB1234567", "my account number is [account], ref [account]"),
        ("SSN 078-05-1120", "SSN [account]"),
    ],
)
def test_contact_and_account_details_are_masked(text, sent):
    assert Masker(True)(text).text == sent


def test_dates_prices_and_small_numbers_are_not_masked():
    text = "On 2024-03-15 10:30 and 15.03.2024 I paid $1250000 or 1,250,000.50 "
    text += "for flight UA1234, in 2019-2023; 3.14159265"
    assert Masker(True)(text).text == text


def test_blinded_words_leave_no_trace_or_are_replaced():
    assert (
        Masker(False, ["AI", "chatbot*"])("The ai's tip, said Chatbots in Thailand").text
        == "The tip, said in Thailand"
    )
    both = Masker(False, {"the AI": "someone", "my friend": "someone"})
    assert both("The  AI told me").text == both("my friend told me").text == "someone told me"


@given(st.lists(st.sampled_from(["a@b.org", "212 555 0147", "AI", "word", "é😀", "acct 12345"]), max_size=12))
def test_a_span_of_the_masked_text_leads_back_to_the_same_words(parts):
    text = "; ".join(f"{part} <{number}>" for number, part in enumerate(parts))
    masked = Masker(True, ["AI"])(text)
    for mark in (f"<{number}>" for number in range(len(parts))):
        start, end = masked.in_source(masked.text.index(mark), masked.text.index(mark) + len(mark))
        assert text[start:end] == mark

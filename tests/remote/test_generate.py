import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted_server import completion, serving

import textimate as tx
from textimate.remote.tokens import estimated_tokens, pieces


def test_generated_texts_keep_their_rows_and_a_new_draw_asks_afresh():
    def script(request):
        return completion(
            f"{request.text} {request.attempt}", finish="length" if request.text == "long" else "stop"
        )

    with serving(script) as server:
        with pytest.warns(tx.TextimateWarning, match="1 prompt"):
            texts = tx.generate(["a", None, "long", "a"], model="m", base_url=server.url)
        assert texts.rows() == [("a 0", "ok"), (None, "missing"), (None, "truncated"), ("a 0", "ok")]
        assert tx.generate(["a"], model="m", base_url=server.url)["text"][0] == "a 0"
        assert tx.generate(["a"], model="m", base_url=server.url, draw=1)["text"][0] == "a 1"
    assert "response_format" not in server.requests[0].body


@given(st.text("ab 我.\n😀", min_size=1, max_size=600), st.integers(4, 80))
def test_pieces_cover_a_text_exactly_and_each_fits(text, most):
    parts = [text[start:end] for start, end in pieces(text, most)]
    assert "".join(parts) == text
    assert all(part and estimated_tokens(part) <= most for part in parts)


def test_pieces_end_with_a_speakers_turn():
    text = "".join(f"Agent: this is turn {number}. It goes on.\n" for number in range(200))
    assert all(text[end - 1] == "\n" for _, end in pieces(text, 300))

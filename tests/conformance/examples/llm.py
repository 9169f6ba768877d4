from scripted_server import embeddings, serving

import textimate as tx

CODEBOOK = {"fields": {"words": {"type": "number"}, "first": {"type": "text", "quote": True}}}


def answer(request):
    words = request.text.split()
    return {"words": len(words), "first_quote": words[0], "first": words[0].lower()}


def example_llm_coder(texts):
    with serving(answer) as server:
        yield {
            "estimator": tx.LLMCoder(CODEBOOK, model="scripted", base_url=server.url, mask=True),
            "reconnect": lambda loaded: loaded.set_params(base_url=server.url),
        }


def example_encoder_api(texts):
    with serving(embeddings) as server:
        yield {
            "estimator": tx.Encoder("scripted", base_url=server.url),
            "reconnect": lambda loaded: loaded.set_params(base_url=server.url),
        }

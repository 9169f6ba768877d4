import textimate as tx


def example_encoder(texts):
    yield {"estimator": tx.Encoder(cache=False)}


def example_encoder_int8(texts):
    yield {"estimator": tx.Encoder(precision="int8", cache=False)}


def example_encoder_cached(texts):
    yield {"estimator": tx.Encoder()}


def example_encoder_torch(texts):
    yield {"estimator": tx.Encoder(backend="torch", cache=False), "tolerance": 1e-5}

"""Serve SmolLM2-135M-Instruct with llama.cpp on this machine: python tests/support/llama_server.py

It needs `llama-server` (on PATH, or named by LLAMA_SERVER) and the dev extra. The model is converted from
its published safetensors to GGUF once, into the Hugging Face assets folder (540 MB).
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

from huggingface_hub import cached_assets_path, hf_hub_download

from textimate.core.disk import atomic
from textimate.core.threads import cores

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
REVISION = "12fd25f77366fa6b3b4b768ec3050bf629380bac"
PROGRAM = shutil.which(os.environ.get("LLAMA_SERVER", "llama-server"))


def published(file):
    return Path(hf_hub_download(MODEL, file, revision=REVISION))


def converted():
    path = cached_assets_path("textimate", MODEL) / f"{REVISION[:12]}-f32.gguf"
    if not path.exists():
        import gguf

        config = json.loads(published("config.json").read_bytes())
        with atomic(path) as scratch, closing(gguf.GGUFWriter(scratch, "llama")) as writer:
            add_shape(writer, config)
            add_tokenizer(writer, config)
            add_weights(writer, config)
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_tensors_to_file()
    return path


def add_shape(writer, config):
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer, config):
    from gguf import TokenType

    tokenizer = json.loads(published("tokenizer.json").read_bytes())
    ids, special = tokenizer["model"]["vocab"], {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([TokenType.CONTROL if token in special else TokenType.NORMAL for token in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(json.loads(published("tokenizer_config.json").read_bytes())["chat_template"])


def add_weights(writer, config):
    import gguf
    import numpy as np
    from safetensors import deserialize

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, stored in sorted(deserialize(published("model.safetensors").read_bytes())):
        bfloat16 = np.frombuffer(stored["data"], np.uint16).reshape(stored["shape"])
        weight = (bfloat16.astype(np.uint32) << 16).view(np.float32)
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring dimensions of a head, and transformers its two halves.
            weight = weight.reshape(count, 2, -1, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)
        writer.add_tensor(names.get_name(name, [".weight"]), weight)


def command(port, threads):
    shape = ["--ctx-size", "16384", "--parallel", "8", "--threads", str(threads)]
    return [
        PROGRAM,
        "--model",
        converted(),
        "--alias",
        MODEL,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        *shape,
    ]


@contextmanager
def llama_serving(log, threads=1):
    """Yield the address of a server that is ready, and stop it afterwards."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with (
        log.open("w") as output,
        subprocess.Popen(command(port, threads), stdout=output, stderr=output) as server,
    ):
        try:
            while not is_ready(port):
                assert server.poll() is None, log.read_text()
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def is_ready(port):
    with suppress(ConnectionError), closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False


if __name__ == "__main__":
    if not PROGRAM:
        sys.exit("Install llama.cpp first: conda install -c conda-forge llama.cpp")
    sys.exit(subprocess.call(command(8080, cores())))

"""Converts SmolLM2 from safetensors to 8-bit GGUF: `to_gguf.py SOURCE_FOLDER OUTPUT`.

llama.cpp's own converter needs PyTorch, which is many times the size of this model.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

Json = dict[str, Any]
Tensor = NDArray[np.float32]

QUANTIZATION = gguf.GGMLQuantizationType.Q8_0


def add_architecture(writer: gguf.GGUFWriter, config: Json) -> None:
    writer.add_name("SmolLM2")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])


def add_tokenizer(writer: gguf.GGUFWriter, tokenizer: Json, settings: Json) -> None:
    ids: dict[str, int] = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.__getitem__)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(ids[settings["bos_token"]])
    writer.add_eos_token_id(ids[settings["eos_token"]])
    writer.add_pad_token_id(ids[settings["pad_token"]])
    writer.add_add_bos_token(False)
    writer.add_chat_template(settings["chat_template"])


def read_tensors(path: Path) -> Iterator[tuple[str, Tensor]]:
    data = path.read_bytes()
    body = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:body])
    header.pop("__metadata__", None)
    for name, entry in header.items():
        if entry["dtype"] != "BF16":
            sys.exit(f"{name} is {entry['dtype']}; only BF16 weights can be converted")
        start, end = entry["data_offsets"]
        # A bfloat16 is the upper half of a float32.
        bits = np.frombuffer(data[body + start : body + end], "<u2").astype("<u4") << 16
        yield name, bits.view(np.float32).reshape(entry["shape"])


def interleave_heads(weights: Tensor, heads: int) -> Tensor:
    """llama.cpp rotates neighbouring rows of a head, where Transformers rotates its two halves."""
    halves = weights.reshape(heads, 2, weights.shape[0] // heads // 2, -1)
    return halves.swapaxes(1, 2).reshape(weights.shape)


def add_weights(writer: gguf.GGUFWriter, config: Json, path: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for source_name, weights in read_tensors(path):
        name = names.get_name(source_name, try_suffixes=(".weight",))
        if name is None:
            sys.exit(f"{source_name} is no tensor of a Llama model")
        if "q_proj" in source_name:
            weights = interleave_heads(weights, config["num_attention_heads"])
        elif "k_proj" in source_name:
            weights = interleave_heads(weights, config["num_key_value_heads"])
        if weights.ndim == 2:
            writer.add_tensor(name, gguf.quantize(weights, QUANTIZATION), raw_dtype=QUANTIZATION)
        else:
            writer.add_tensor(name, weights)


def convert(source: Path, output: Path) -> None:
    config, tokenizer, settings = (
        json.loads((source / f"{name}.json").read_bytes())
        for name in ("config", "tokenizer", "tokenizer_config")
    )
    writer = gguf.GGUFWriter(output, "llama")
    add_architecture(writer, config)
    add_tokenizer(writer, tokenizer, settings)
    add_weights(writer, config, source / "model.safetensors")
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
